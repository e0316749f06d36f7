import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import protocol_file
from webface.errors import WebfaceError
from webface.model.protocols.blufr import read_blufr
from webface.model.protocols.insightface_bin import read_bin
from webface.model.protocols.lfw import read_lfw, read_pairs
from webface.model.protocols.ytf import read_splits
from webface.rules.names import names_sha256
from webface.util import lfw_download

PAIRS = "2\t1\nAl_Test\t1\t2\nAl_Test\t1\tBo_Test\t1\nCy_Test\t1\t12\nCy_Test\t1\tDi_Test\t3\n"
IMAGES, SAME = [bytes([index, 200, 0]) for index in range(24)], [index % 2 == 0 for index in range(12)]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("protocols") / "file"


@pytest.fixture(scope="module")
def empty_lfw(tmp_path_factory):
    """An empty file for each of LFW's images."""
    folder = tmp_path_factory.mktemp("lfw")
    for name, count in map(str.split, protocol_file("lfw-names.txt").read_text().splitlines()):
        (folder / name).mkdir()
        for number in range(1, int(count) + 1):
            (folder / name / f"{name}_{number:04}.jpg").touch()
    return folder


def test_view_2_is_ten_balanced_folds_that_share_nobody(empty_lfw):
    benchmark = read_lfw(empty_lfw, protocol_file("pairs.txt"))
    pairs = benchmark.protocol
    assert (benchmark.title, len(benchmark.images)) == ("LFW View 2", 7701)
    assert np.bincount(2 * pairs.folds + pairs.same).tolist() == [300] * 20
    by_fold = [set(pairs.people[pairs.templates[pairs.folds == fold]].ravel()) for fold in range(10)]
    assert sum(map(len, by_fold)) == len(set.union(*by_fold))
    assert names_sha256(benchmark.folder_names) == lfw_download.PEOPLE_SHA256


def test_view_1_is_cut_into_ten_balanced_folds(empty_lfw):
    pairs = read_lfw(empty_lfw, protocol_file("pairsDevTest.txt")).protocol
    assert np.bincount(2 * pairs.folds + pairs.same).tolist() == [50] * 20


def test_blufr_has_its_published_numbers_of_pairs(empty_lfw):
    benchmark = read_blufr(empty_lfw, protocol_file("blufr_lfw_config.mat"))
    names = np.array(benchmark.names)
    sizes = [np.unique(names[trial.test], return_counts=True)[1] for trial in benchmark.protocol.trials]
    genuine = np.mean([(size * (size - 1)).sum() / 2 for size in sizes])
    tested = round(np.mean([size.sum() for size in sizes]))
    all_pairs = tested * (tested - 1) / 2  # the paper's impostors are those of a trial of the mean size
    assert (len(names), round(genuine), round(all_pairs - genuine)) == (13_233, 156_915, 46_960_863)


def test_youtube_faces_real_splits_are_ten_folds_of_250_and_250():
    rows = read_splits(protocol_file("ytf-splits.txt"))
    assert np.bincount([2 * (fold - 1) + same for fold, _, _, same in rows]).tolist() == [250] * 20
    assert rows[0] == (1, "Sadie_Frost/1", "Sadie_Frost/5", True)


def test_youtube_faces_corrected_splits_give_the_corrected_label(scratch):
    scratch.write_text(
        "split, pair, first, second, original, corrected\n1, 1, A/1, A/2, 1, 0\n2, 1, B/1, B/2, 1, 1"
    )
    assert [pair.same for pair in read_splits(scratch)] == [False, True]


def test_view_2_is_known_as_a_list_of_paths_too(empty_lfw, scratch):
    view_2 = read_lfw(empty_lfw, protocol_file("pairs.txt"))
    files = np.array([image.source.relative_to(empty_lfw) for image in view_2.images])
    rows = zip(files[view_2.protocol.templates], view_2.protocol.same, strict=True)
    scratch.write_text("".join(f"{first} {second} {int(same)}\n" for (first, second), same in rows))
    assert read_lfw(empty_lfw, scratch).title == "LFW View 2"


@pytest.fixture(scope="module")
def own_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for person in ("Al Test", "Bo Test"):
        (folder / person).mkdir()
        for file in ("1.png", "2.webp"):
            (folder / person / file).touch()
    return folder


OWN_PAIRS = """\
Al Test/1.png,Al Test/2.webp,1
Al Test/1.png,Bo Test/1.png,0
Bo Test/1.png,Bo Test/2.webp,1
Al Test/2.webp,Bo Test/2.webp,0
"""


@pytest.mark.parametrize(
    "text",
    [
        OWN_PAIRS,
        "first,second,same\n" + OWN_PAIRS,
        OWN_PAIRS.replace(",", "\t").replace("/", "\\"),
        re.sub(r"(\w+ Test/[^,]+),", r'"\1"  ', OWN_PAIRS),
    ],
    ids=["bare", "header", "windows", "spaces"],
)
def test_a_list_of_paths_reads_the_same_however_it_was_saved(own_images, scratch, text):
    scratch.write_text(text)
    pairs = read_lfw(own_images, scratch).protocol
    assert pairs.templates.tolist() == [[0, 1], [0, 2], [2, 3], [1, 3]]
    assert (pairs.same.tolist(), pairs.folds.tolist()) == ([True, False] * 2, [0, 0, 1, 1])
    assert pairs.people.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",1\n", ",maybe\n", "line 1: expected 'path path 1'"),
        ("Bo Test/2.webp,1", "Bo Test/3.webp,1", r"3\.webp is missing.*line 3"),
        ("\nAl Test/2.webp", '\n"Al Test/2.webp', "line 4"),
        (",0\n", ",1\n", "3 matched and 1 mismatched"),
    ],
)
def test_a_mistake_in_a_list_of_paths_is_named(own_images, scratch, old, new, message):
    scratch.write_text(OWN_PAIRS.replace(old, new, 1))
    with pytest.raises(WebfaceError, match=message):
        read_lfw(own_images, scratch)


@given(
    st.sampled_from(["\t", " ", "  ", ",", ", ", ";"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n", "\t\t\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "\n\n"]),
)
def test_pairs_read_the_same_however_they_were_saved(scratch, separator, newline, encoding, end):
    scratch.write_bytes((PAIRS.replace("\t", separator).replace("\n", newline) + end).encode(encoding))
    folds, pairs = read_pairs(scratch)
    assert (folds, len(pairs), pairs[2]) == (2, 4, (4, (("Cy_Test", 1), ("Cy_Test", 12))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2\t1\n", "", "line 1: expected the number of folds"),
        ("1\t12", "1\ttwelve", "line 4: expected a matched pair.*Cy_Test 1 twelve"),
        ("\tDi_Test\t3", "\t3", "line 5: expected a mismatched pair"),
        ("Bo_Test", "Al_Test", "line 3: expected a mismatched pair"),
        ("Cy_Test\t1\tDi_Test\t3\n", "", "ends at line 4, with 3 of 4 pairs"),
        ("\t3\n", "\t3\nEd_Test\t1\t2\n", "line 6: expected no more than the 4 pairs"),
    ],
)
def test_a_malformed_pairs_line_is_named(scratch, old, new, message):
    scratch.write_text(PAIRS.replace(old, new, 1))
    with pytest.raises(WebfaceError, match=message):
        read_pairs(scratch)


@pytest.mark.parametrize("reader", [read_pairs, read_splits, read_bin, lambda path: read_blufr(Path(), path)])
@given(data=st.binary(max_size=60) | st.text("012 \t\n,/Ab²", max_size=60).map(str.encode))
def test_any_file_is_either_read_or_refused_with_a_message_that_names_it(scratch, reader, data):
    scratch.write_bytes(data)
    message = str(scratch)
    try:
        reader(scratch)
    except WebfaceError as error:
        message = str(error)
    assert str(scratch) in message


def python_2_pickle():
    strings = b"".join(b"U" + bytes([len(image)]) + image for image in IMAGES)
    return b"\x80\x02](" + strings + b"e](" + b"\x88\x89" * 6 + b"e\x86."


@pytest.mark.parametrize(
    "data",
    [
        python_2_pickle(),
        *(pickle.dumps((IMAGES, SAME), protocol) for protocol in (0, 2, 4)),
        *(
            pickle.dumps(([np.frombuffer(image, np.uint8)[:, None] for image in IMAGES], labels), protocol)
            for labels in (np.array(SAME), list(np.array(SAME)))
            for protocol in (2, 4, 5)
        ),
        pickle.dumps(([bytearray(image) for image in IMAGES], list(map(int, SAME))), 2),
    ],
    ids=range(11),
)
def test_a_bin_set_reads_the_same_in_every_form_that_is_in_circulation(scratch, data):
    scratch.write_bytes(data)
    benchmark = read_bin(scratch)
    assert [image.source for image in benchmark.images] == IMAGES
    assert benchmark.protocol.same.tolist() == SAME
    assert benchmark.protocol.folds.tolist() == [0, 0, 1, 1, *range(2, 10)]


def test_a_bin_set_that_names_code_or_has_a_wrong_count_is_refused(scratch):
    marker = scratch.with_name("marker")
    scratch.write_bytes(f"cos\nmkdir\n(V{marker}\ntR.".encode())
    with pytest.raises(WebfaceError, match=r"asks for os\.mkdir"):
        read_bin(scratch)
    assert not marker.exists()
    for content, message in [
        ((IMAGES[1:], SAME), "23 images and 12 labels"),
        ((IMAGES[:8], SAME[:4]), "4 pairs, and needs at least 10"),
        ((IMAGES, [True] * 12), "no mismatched pair"),
    ]:
        scratch.write_bytes(pickle.dumps(content))
        with pytest.raises(WebfaceError, match=message):
            read_bin(scratch)
