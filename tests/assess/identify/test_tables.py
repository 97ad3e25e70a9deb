import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotrl.assess.identify import tables
from robotrl.assess.identify.tables import read_table
from robotrl.assess.identify.windows import Layout, select
from robotrl.errors import InputError
from robotrl.robots.description import load_robot

ARM = load_robot("so101")
HEADER = ["time", *(f"{joint}_{word}" for word in ("pos", "target") for joint in ARM.joints)]
TIMES = [0.0, 0.021, 0.038, 0.5, 0.52]
VALUES = np.linspace(-0.15, 1.5, 60).round(4).reshape(5, 12)
ROWS = [[str(time), *map(str, values)] for time, values in zip(TIMES, VALUES, strict=True)]


def table(header=HEADER, rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in [header, *rows])


def changed(row, column, text):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = text
    return table(rows=rows)


def timed(heading, spell):
    return table([heading, *HEADER[1:]], [[spell(time), *row[1:]] for time, row in zip(TIMES, ROWS, strict=True)])


def read(tmp_path, content, robot=ARM):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(path, robot))


SAME = {
    "plain": table(),
    "semicolons and decimal commas": table(separator=";").replace(".", ","),
    "quoted decimal commas": table(rows=[[f'"{cell.replace(".", ",")}"' for cell in row] for row in ROWS]),
    "tabs": table(separator="\t"),
    "spaces": table(separator="   "),
    "padded": table(separator=" , "),
    "Excel": ("sep=;\r\n" + table(separator=";", end=";\r\n")).encode("utf-8-sig"),
    "UTF-16": table(separator="\t").encode("utf-16"),
    "old Mac": table(end="\r"),
    "a title in Latin-1": ('Prüfstand 2", time, 3 May\n\n' + table()).encode("latin-1"),
    "numpy's header": "# " + table(),
    "reversed columns": table(HEADER[::-1], [row[::-1] for row in ROWS]),
    "other spellings": table([name.upper().replace("_TARGET", ".Cmd [rad]").replace("_", " ") for name in HEADER]),
    "signals' names": table(["t", *(f"{s}/{j}" for s in ("joint_pos", "joint_pos_target") for j in ARM.joints)]),
    "other columns": table(["note", *HEADER], [["a b", *row] for row in ROWS]),
    "a row of units": table(rows=[["[s]", *["rad"] * 11, ""], *ROWS]),
    "a comment": table(rows=[ROWS[0], ["# paused, then on"], *ROWS[1:]]),
    "empty rows": table(end="\n\n,,,\n"),
    "a last row cut off": table() + "0.54,0.1,0.",
    "milliseconds": timed("Time (ms)", lambda time: f"{1000 * time:g}"),
    "nanoseconds since 1970": timed("timestamp_ns", lambda time: str(1_800_000_000 * 10**9 + round(time * 1e9))),
    "dates": timed("time", lambda time: f"2027-01-14T09:30:{time:06.3f}"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them_read_the_same(tmp_path, name):
    samples = read(tmp_path, SAME[name])
    for signal, expected in (("joint_pos", VALUES[:, :6]), ("joint_pos_target", VALUES[:, 6:])):
        np.testing.assert_array_equal([sample.values for sample in samples if sample.name == signal], expected)
        np.testing.assert_allclose([sample.time for sample in samples if sample.name == signal], TIMES, atol=1e-9)


def test_a_row_need_not_hold_every_signal_or_value(tmp_path):
    samples = read(tmp_path, table(rows=[[*ROWS[0][:7], *[""] * 6], [ROWS[1][0], "NaN", *ROWS[1][2:]]]))
    assert [sample.name for sample in samples] == ["joint_pos", "joint_pos", "joint_pos_target"]
    assert np.isnan(samples[1].values).tolist() == [True] + [False] * 5


def test_a_drones_columns(tmp_path):
    header = ["time", *(f"rotor_thrust_{n} (N)" for n in "4321"), *(f"imu_gyro_{axis}" for axis in "xyz")]
    samples = read(
        tmp_path, table(header, [["0", "0.04", "0.03", "0.02", "0.01", "1", "2", "3"]]), load_robot("crazyflie")
    )
    found = {sample.name: sample.values.tolist() for sample in samples}
    assert found == {"rotor_thrust": [0.01, 0.02, 0.03, 0.04], "imu_gyro": [1, 2, 3]}


REFUSED = {
    "row 3, column 3 ('shoulder_lift_pos'): -28.6 is outside -2.75 to 2.75: if it is in degrees": changed(
        1, 2, "-28.6"
    ),
    "row 1, column 2 ('shoulder_pan_pos (°)'): it is in °": table().replace("pan_pos", "pan_pos (°)"),
    "row 1, column 8 ('shoulder_pan_target_deg'): it is in deg": table().replace("pan_target", "pan_target_deg"),
    "row 4, column 5 ('wrist_flex_pos'): '1,234' is ambiguous": changed(2, 4, '"1,234"'),
    "row 2, column 2 ('shoulder_pan_pos'): '1,000.5' is not a plain number": changed(0, 1, '"1,000.5"'),
    "row 2, column 2 ('shoulder_pan_pos'): 'inf' is not a plain number": changed(0, 1, "inf"),
    "row 2 has 26 cells, and the header 13: with decimal commas": table().replace(".", ","),
    "row 2, column 2 ('shoulder_pan_pos'): it is in deg": table(rows=[["s", *["deg"] * 12], *ROWS]),
    "row 3 has 3 cells": table(rows=[ROWS[0], ROWS[1][:3], ROWS[2]]),
    "row 5, column 1 ('time'): the time goes back": changed(3, 0, "0.01"),
    "row 6, column 1 ('time'): this is 1e+16 after the first row": changed(4, 0, "1e16"),
    "column 1 ('time'): the time rises by at least 17 a row": timed("time", lambda time: f"{1000 * time:g}"),
    "row 2, column 1 ('time'): '1/2/27 9:30' is neither": changed(0, 0, "1/2/27 9:30"),
    "column 1 ('time (min)'): it is in min": timed("time (min)", str),
    "there is no column 'gripper_target'": table().replace("gripper_target", "jaw_target"),
    "column 8 ('pos shoulder_pan'): column 2 means the same": table().replace(
        "shoulder_pan_target", "pos shoulder_pan"
    ),
    "columns such as 'shoulder_pan_pos'": "",
    "none of its first 50 rows is a header": "title\n" * 51 + table(),
    "row 7 is longer than the limit of 65,536 characters": table() + "0" * 70_000,
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_what_is_ambiguous_or_not_in_si_units_is_refused_with_its_place(tmp_path, complaint):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, REFUSED[complaint])
    assert complaint in str(refusal.value)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "log.csv").open("wb") as file:
        file.truncate(tables.MAX_CSV_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        next(read_table(tmp_path / "log.csv", ARM))


PIECES = st.sampled_from([*(text.encode() for text in ',;\t"\n\r.-: \0e#('), b"e999", b"9" * 40, b"\xff\xfe", b"nan"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(SAME)), st.lists(st.tuples(st.integers(0, 800), st.integers(0, 9), PIECES), max_size=4))
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path_factory, name, edits):
    content = bytearray(SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode())
    for place, removed, piece in edits:
        content[place : place + removed] = piece
    try:
        samples = read(tmp_path_factory.getbasetemp(), bytes(content))
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert all(sample.values.shape == (6,) and not np.isinf(sample.values).any() for sample in samples)
    assert (np.diff([sample.time for sample in samples]) >= 0).all()
    select(samples, Layout(("joint_pos",), 0.0, 0.0, 0.5), lambda _: "")
