"""Error message text that several formats share."""

SUPPORTED_FORMATS_HINT = (
    "Save it as CSV (UTF-8), TSV, Excel (.xlsx), Parquet, JSON records, or a MATLAB, R, SPSS or Stata file."
)
DAMAGED_FILE_HINT = "It may be damaged or incomplete. Copy or save it again, or export the trials as CSV."
NO_HEADER_MESSAGE = (
    "No row names the columns. Put a header, such as participant,trial,choice,reward, above the trials."
)
