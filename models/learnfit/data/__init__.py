"""Reading data files and converting them to validated, ordered and recoded trials.

There are two stages:

1. `read.read_files` parses files into a `RawTable`, independently of any model. `formats` has one module
   for each file format.
2. `prepare.prepare` converts a `RawTable` to `Trials` for a task's layout. Each of its steps returns its
   result together with `notes.ReadingNotes`, which record how the data were interpreted.
"""
