"""Builders of workbooks and directories."""

from io import BytesIO

import pandas as pd


def encode_workbook(**sheets):
    buffer = BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


def encode_files(files):
    """Convert a mapping of names to frames, text or bytes into (name, content) pairs."""
    pairs = []
    for name, value in files.items():
        content = value
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, sep="\t" if ".tsv" in name else ",")
        pairs.append((name, content.encode() if isinstance(content, str) else content))
    return pairs


def write_files(directory, files):
    for name, content in encode_files(files):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return str(directory)


def split_by_participant(frame, name_template):
    return {name_template.format(name): rows for name, rows in frame.groupby("participant")}


def build_bids_files(frame, task="doors"):
    """Return a BIDS dataset with the trials `frame`, and files of each kind that holds none."""
    return {
        "dataset_description.json": '{"Name": "Doors", "BIDSVersion": "1.9.0"}',
        "README": "A study of doors.",
        "participants.tsv": "participant_id\tage\nsub-s1\t20\nsub-s2\t31\n",
        "sub-s1/sub-s1_scans.tsv": "filename\tacq_time\nfunc/a.nii.gz\t2026\n",
        f"sub-s1/func/sub-s1_task-{task}_events.json": '{"onset": {"Units": "s"}}',
        f"sub-s1/func/sub-s1_task-{task}_bold.nii.gz": b"\x1f\x8b\0",
        f"sub-s1/func/sub-s1_task-{task}_physio.tsv.gz": b"\x1f\x8b\0",
        f"derivatives/clean/sub-s1/func/sub-s1_task-{task}_events.tsv": frame,
        f"sourcedata/sub-s1/beh/sub-s1_task-{task}_beh.tsv": frame,
        **split_by_participant(frame, f"sub-{{0}}/func/sub-{{0}}_task-{task}_events.tsv"),
    }
