def test_hbayesdm_column_names_are_read_without_a_mapping(page):
    columns = page.find_example("subjID").variables.result.summary["data"]["columns"]
    assert columns["participant"]["source"] == "subjID"
    assert columns["go"]["source"] == "keyPressed"


def test_generating_model_wins(page):
    example = page.find_example("subjID")
    assert example.variables.result.summary["winner"] == "go_no_go_pavlovian"
    assert example.stdout.startswith("go_no_go_pavlovian is the best")
