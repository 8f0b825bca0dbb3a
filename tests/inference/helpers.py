"""Options and accessors that the tests of fitting share."""

FAST_OPTIONS = {"evidence": False, "check": False}


def get_first_participant(result, table_name="parameters"):
    return result[table_name].query("participant == '1'")


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]
