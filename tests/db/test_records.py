import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinical.errors import CamseError
from clinical.notes import Note, Record
from db.records import read_records


def read(tmp_path, content, labelled=True):
    path = tmp_path / "records.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_records(path, labelled=labelled))


@pytest.mark.parametrize(
    "content",
    [
        "id,hpi,diagnosis\n007,咳嗽,J06.9\n",
        "\ufeffid,hpi,diagnosis\r\n007,咳嗽,J06.9\r\n\r\n,,\r\n",
        "门诊导出\n\n ID ;HPI;Diagnosis;name\n007; 咳嗽 ;J06.9;某某",
        'diagnosis\t"hpi"\tid\nJ06.9\t咳嗽\t007\ndiagnosis\thpi\tid\n',
    ],
)
def test_the_usual_ways_of_saving_read_alike(tmp_path, content):
    assert read(tmp_path, content) == [Record("007", Note(hpi="咳嗽"), "J06.9")]


def test_one_text_column_is_enough_to_predict(tmp_path):
    assert read(tmp_path, "hpi\n咳嗽\n", labelled=False) == [Record("1", Note(hpi="咳嗽"))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no text column"),
        ("id,diagnosis\n1,J06.9", "no text column"),
        ("id,hpi\n1,咳嗽", "no diagnosis column"),
        ("hpi,hpi,diagnosis\n咳,嗽,J06.9", "two columns"),
        ("hpi,diagnosis\n咳嗽,J06.9".encode("gb18030"), "not UTF-8"),
        ("hpi,diagnosis\n咳嗽,J06.9\n咳嗽,发热,J06.9", "Line 3"),
        ('hpi,diagnosis\n"咳嗽,J06.9\n发热,J06.9', "quotes"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(CamseError, match=cause):
        read(tmp_path, content)


cells = st.text('咳嗽,;"\n\t a', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.builds(Record, cells, st.builds(Note, cells, cells), cells), max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, write_csv, rows):
    path = write_csv(tmp_path_factory.getbasetemp() / "round.csv", rows)
    assert list(read_records(path, labelled=True)) == rows
