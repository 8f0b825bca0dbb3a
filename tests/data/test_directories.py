"""Which files of a directory, a pattern or an upload are read, and in which order."""

import gzip

import pandas as pd
import pytest

from learnfit.data.file_names import remove_suffixes
from learnfit.data.read import collect_files, read_files, read_path
from learnfit_schemas.errors import InputError
from tests.data.answers import collect_answers
from tests.data.helpers import (
    assert_same_model_inputs,
    assert_same_trials,
    build_bandit_frame,
    prepare_trials,
)
from tests.data.source_builders import (
    build_bids_files,
    encode_files,
    encode_workbook,
    split_by_participant,
    write_files,
)

TRIALS = build_bandit_frame().round(4)
OTHER_TRIALS = build_bandit_frame(seed=1).round(4)
AGES = pd.DataFrame({"Participant": ["s1", "s2", "s3"], "age": [20, 31, 25]})
DIRECTORIES = {
    "bids": build_bids_files(TRIALS),
    "bids in a subdirectory": {f"study/{name}": value for name, value in build_bids_files(TRIALS).items()},
    "bids behaviour beside events without trials": {
        **split_by_participant(TRIALS, "sub-{0}/ses-1/beh/sub-{0}_task-doors_beh.tsv"),
        **split_by_participant(TRIALS.drop(columns="choice"), "sub-{0}/func/sub-{0}_task-faces_events.tsv"),
        "participants.tsv": AGES,
    },
    "psych-ds": {
        "dataset_description.json": '{"@type": "Dataset"}',
        "data/first/study-a_data.csv": TRIALS[:40],
        "data/study-b_data.csv": TRIALS[40:],
        "data/study-ages_data.csv": AGES,
        "materials/stimuli.csv": OTHER_TRIALS,
    },
    "subdirectories": {**split_by_participant(TRIALS, "{}/trials.csv"), "ages.csv": AGES},
    "named subdirectories": {"anna/x.csv": TRIALS[:40], "ben/x.csv": TRIALS[40:], "README.txt": "Read me."},
    "top level beside other directories": {"all.csv": TRIALS, "old/all.csv": OTHER_TRIALS, "plots/a.txt": ""},
    "merged beside each participant's": {
        "all.csv": TRIALS,
        **split_by_participant(OTHER_TRIALS, "{}/trials.csv"),
        "s3/broken.csv": "1,2\n3",
    },
    "documentation": {
        "trials.csv": TRIALS,
        "README.txt": "The data\nof our study, which has three participants.\nAsk us.\n",
        "codebook.csv": "column,meaning\nchoice,the key\n",
        "settings.json": '{"keys": ["f", "j"]}',
    },
    "copies in other formats": {
        **split_by_participant(TRIALS, "{}.csv"),
        "s1.mat": b"MATLAB 7.3\0",
        "workspace.RData": b"\0\1",
        "merged.csv.gz": gzip.compress(TRIALS.to_csv(index=False).encode()),
    },
    "more participants in another format": {
        "first.csv": TRIALS[:40],
        "others.csv.gz": gzip.compress(TRIALS[40:].to_csv(index=False).encode()),
    },
    "aborted runs": {
        **split_by_participant(TRIALS, "{}.csv"),
        "s0.csv": b"",
        "s4.csv": b"\xef\xbb\xbf\r\n",
        "s5.csv": "Participant,date,frameRate\n",
    },
}


@pytest.mark.parametrize("kind", DIRECTORIES)
def test_directory_gives_its_trials_locally_and_as_an_upload(tmp_path, kind):
    path = write_files(tmp_path, DIRECTORIES[kind])
    expected = prepare_trials(TRIALS)
    assert_same_trials(prepare_trials(read_path(path)), expected)
    assert_same_trials(prepare_trials(read_files(collect_files(path)[::-1])), expected)


@pytest.mark.parametrize("kind", ["bids", "psych-ds", "subdirectories", "documentation", "aborted runs"])
@pytest.mark.parametrize("prefix", ["", "study/"])
def test_upload_of_every_file_gives_the_same_trials(kind, prefix):
    files = [(prefix + name, content) for name, content in encode_files(DIRECTORIES[kind])]
    assert_same_trials(prepare_trials(read_files(files)), prepare_trials(TRIALS))


def test_names_are_relative_to_the_directory(tmp_path):
    names = [name for name, _ in collect_files(write_files(tmp_path, DIRECTORIES["bids"]))]
    assert names == [f"sub-s{number}/func/sub-s{number}_task-doors_events.tsv" for number in (1, 2, 3)]


def test_psychopy_logs_and_loop_files_are_left_out(tmp_path):
    trials = TRIALS.assign(**{"doors.thisIndex": 0})
    summary = pd.DataFrame({"choice": [1, 2], "reward": [0, 1], "rt_mean": [0.5, 0.6], "order": [0, 1]})
    files = split_by_participant(trials, "{}_2026.csv") | {
        "s1_2026.log": "1.5\tEXP\tCreated window\n",
        "s1_2026.psydat": b"\x80\x04\0",
        "s1_2026doors.csv": summary,
        "s2_2026_doors.csv": "n,key_raw\n1,2,3,4\n\nextraInfo\n",
        "s3_2026.xlsx": encode_workbook(doors=summary),
    }
    for raw in (read_path(write_files(tmp_path, files)), read_files(encode_files(files))):
        assert_same_trials(prepare_trials(raw), prepare_trials(trials))


def test_several_bids_tasks_need_a_choice(tmp_path):
    raw = read_path(
        write_files(tmp_path, build_bids_files(TRIALS) | build_bids_files(OTHER_TRIALS, "doors2"))
    )
    first, second, _ = collect_answers(
        prepare_trials, raw, match="several tasks: doors2 and doors|doors and doors2"
    )
    hashes = {prepare_trials(raw, **options).hash for options in (first, second)}
    assert hashes == {prepare_trials(TRIALS).hash, prepare_trials(OTHER_TRIALS).hash}


def test_events_and_beh_files_of_the_same_runs_need_a_choice():
    files = build_bids_files(TRIALS) | split_by_participant(
        OTHER_TRIALS, "sub-{0}/beh/sub-{0}_task-doors_beh.tsv"
    )
    raw = read_files(encode_files(files))
    beh, events = collect_answers(prepare_trials, raw, match="both events and beh")
    assert_same_trials(prepare_trials(raw, **beh), prepare_trials(OTHER_TRIALS))
    assert_same_trials(prepare_trials(raw, **events), prepare_trials(TRIALS))


@pytest.mark.parametrize("name", ["test.csv", "excluded/s9.csv"])
def test_stray_trials_beside_participants_directories_need_a_choice(tmp_path, name):
    stray_trials = OTHER_TRIALS[:40].assign(participant="s9")
    raw = read_path(
        write_files(tmp_path, split_by_participant(TRIALS, "{}/trials.csv") | {name: stray_trials})
    )
    answers = collect_answers(prepare_trials, raw, match=name)
    for options, expected in zip(
        answers, [TRIALS, stray_trials, pd.concat([TRIALS, stray_trials])], strict=True
    ):
        assert_same_trials(prepare_trials(raw, **options), prepare_trials(expected))


def test_pattern_reads_every_level_and_suffix_that_it_matches(tmp_path):
    write_files(tmp_path, {"s1.csv": TRIALS[:40], "late/s2.csv": TRIALS[40:80], "late/s3.out": TRIALS[80:]})
    assert_same_trials(prepare_trials(read_path(f"{tmp_path}/**/s*")), prepare_trials(TRIALS))


def test_files_are_in_natural_order_whatever_the_upload_order():
    trials = TRIALS[:40].drop(columns="trial")
    files = encode_files(
        {f"s1_part{index + 1}.csv": trials[2 * index : 2 * index + 2] for index in range(20)}
    )
    assert_same_model_inputs(prepare_trials(read_files(sorted(files)), reset=[]), prepare_trials(trials))


def test_symbolic_link_cycle_is_searched_once(tmp_path):
    write_files(tmp_path, split_by_participant(TRIALS, "{}/trials.csv"))
    (tmp_path / "s1" / "parent").symlink_to(tmp_path)
    assert len(collect_files(str(tmp_path))) == 3


def test_directory_of_empty_files_is_rejected():
    with pytest.raises(InputError, match="no rows"):
        read_files([("a.csv", b""), ("b.csv", b"choice,reward\n")])


@pytest.mark.parametrize(
    ("name", "stem"),
    [("s1.csv.gz", "s1"), ("s1.tsv.xz", "s1"), ("s1.2.gz", "s1.2"), ("a.b/s1.CSV", "a.b/s1")],
)
def test_suffixes_are_removed(name, stem):
    assert remove_suffixes(name) == stem
