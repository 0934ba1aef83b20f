from contextlib import suppress

import pytest

from agentnave.domain.errors import InvalidRequest
from agentnave.domain.text_files import decode_prompt_file

UNMARKED = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
EAST_ASIAN = [
    *(
        "你好",
        "你好世界",
        "请审查这段代码。",
        "修改文件",
        "一个问题",
        "一起审查代码",
        "最后检查一下",
    ),
    *(
        "一、review the code",
        "一review",
        "開發一個功能",
        "コードを確認して",
        "一覧を作る",
        "가능한 방법",
    ),
]
OTHER_SCRIPTS = ["привет", "مرحبا", "გამარჯობა", "สวัสดี", "नमस्ते जी", "Größe", "ενημερώσεις", "😀😀"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_a_prompt_file_reads_the_same_however_it_was_saved(encoding, line_end):
    text = "Prüfe 代码\nline two\n"
    assert decode_prompt_file("/f", text.replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0", b"text\0more", "café".encode("cp1252")])
def test_a_prompt_file_that_is_not_text_is_refused_by_name(data):
    with pytest.raises(InvalidRequest, match=r"/notes\.txt .* UTF-8"):
        decode_prompt_file("/notes.txt", data)


@pytest.mark.parametrize("encoding", UNMARKED[:2])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_utf16_with_no_mark_is_read_rightly_or_refused(encoding, ending):
    for text in (*EAST_ASIAN, *OTHER_SCRIPTS):
        with suppress(InvalidRequest):
            assert decode_prompt_file("/f", (text + ending).encode(encoding)) == text + ending


def test_the_refusal_of_such_a_file_gives_the_cause():
    with pytest.raises(InvalidRequest, match="UTF-16 or UTF-32 without a byte order mark"):
        decode_prompt_file("/f", "一个问题".encode("utf-16-le"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", *UNMARKED])
def test_any_script_is_read_after_a_latin_letter(encoding):
    for text in (*EAST_ASIAN, *OTHER_SCRIPTS):
        assert decode_prompt_file("/f", f"N{text}".encode(encoding)) == f"N{text}"


def test_short_utf8_is_not_taken_for_utf16():
    for text in (
        *EAST_ASIAN,
        *OTHER_SCRIPTS,
        "no",
        "test",
        "run `ls`",
        "{}",
        'file "%s" does not exist',
        "",
    ):
        assert decode_prompt_file("/f", text.encode()) == text
