"""The page in a real Chromium, which is found on the PATH."""

import base64
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on the PATH")
expect.set_options(timeout=30_000)

HOSTILE = '咳嗽<img src="//x.invalid/a" onerror="alert(1)"> ![a](//x.invalid/b) **流涕** :red[咽痛]'


@contextmanager
def served(home, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "app", "--no-browser", "--port", str(port), *map(str, options)]
    environment = {**os.environ, "CAMSE_HOME": str(home)}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) as server:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


@pytest.fixture(scope="module")
def port(starter_home):
    with served(starter_home) as port:
        yield port


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """No test may see a request to another host. One would be stopped before it was sent."""
    outside = []

    def guard(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.route("**/*", guard)
        yield context.new_page()
    assert outside == []


def button(page, key):
    return page.locator(f".st-key-{key} button")


def diagnose(page, port, text):
    page.goto(f"http://127.0.0.1:{port}")
    page.get_by_label("现病史").fill(text)
    button(page, "diagnose").click()


def test_paste_diagnose_explain_save_reopen_and_export(page, port, starter_home):
    diagnose(page, port, "主诉：鼻塞、流涕2天\n现病史：着凉后打喷嚏、咽痛，轻咳，无发热。")
    expect(button(page, "rank0")).to_contain_text("J06.9 急性上呼吸道感染")
    expect(page.get_by_label("主诉")).to_have_value("鼻塞、流涕2天")
    expect(page.get_by_text("未经临床验证")).to_be_visible()
    expect(page.locator(".note")).to_have_count(2)
    expect(page.locator(".note").nth(1).locator(".attended").first).to_be_visible()
    expect(page.locator(".note").first.locator(".denied")).to_have_text("无发热")

    page.get_by_text("匹配矩阵").click()
    expect(page.locator(".heatmaplayer image")).to_have_count(2)
    expect(page.locator(".ytick text")).to_have_count(30)
    page.get_by_text("支持与反对").click()
    expect(page.get_by_text("CAMSE：与既往病历比对")).to_be_visible()
    page.get_by_text("显示全部 98 个诊断").click()
    expect(page.locator(".st-key-ranking button")).to_have_count(98)

    page.get_by_label("医生的最终诊断").fill("J30.4")
    page.get_by_role("option", name="变应性鼻炎").click()
    page.get_by_label("就诊号").fill("000123")
    for _ in range(2):
        button(page, "save").click()
        expect(page.get_by_text("已保存")).to_be_visible()
    with closing(sqlite3.connect(starter_home / "camse.sqlite")) as database:
        query = "SELECT visit, chief_complaint, final_code, model_version, result FROM predictions"
        ((*fields, version, result),) = database.execute(query)
    assert fields == ["000123", "鼻塞、流涕2天", "J30.4"]
    assert version.startswith("starter-")
    evidence = json.loads(result)["diagnoses"][0]["evidence"]
    assert [(cited["id"][:6], "text" in cited) for cited in evidence] == [("J06.9-", False)] * 10

    page.get_by_text("历史记录").click()
    expect(page.locator(".listing")).to_contain_text(evidence[0]["id"])
    with page.expect_download() as download:
        button(page, "exportCSV").click()
    assert "000123" in download.value.path().read_text("utf-8")
    button(page, "reopen").click()
    expect(button(page, "rank0")).to_contain_text("J06.9")
    expect(page.get_by_label("就诊号")).to_have_value("")


def test_red_flags_questions_stale_results_and_english(page, port):
    diagnose(page, port, "胸痛1小时，伴大汗")
    expect(page.locator(".flag").first).to_contain_text("大汗")
    assert (
        page.locator(".flag").first.bounding_box()["y"] < button(page, "rank0").bounding_box()["y"]
    )
    before = page.locator(".st-key-ranking").inner_text()
    button(page, "no0").click()
    expect(page.get_by_label("现病史")).to_have_value(re.compile("\n无.+。$"))
    expect(page.locator(".st-key-ranking")).not_to_have_text(before, use_inner_text=True)

    page.get_by_label("现病史").fill("另一位患者")
    page.get_by_text("English").click()
    expect(page.get_by_text("The note has changed")).to_be_visible()
    expect(button(page, "save")).to_be_disabled()
    button(page, "clear").click()
    expect(page.locator(".flag")).to_have_count(0)
    button(page, "diagnose").click()
    expect(page.get_by_text("The note is empty")).to_be_visible()


def test_markup_in_notes_and_labels_stays_text(page, home, model_folder):
    with served(home, "--model", model_folder) as port:
        diagnose(page, port, HOSTILE)
        expect(page.locator(".note").first).to_have_text(HOSTILE)
        page.get_by_text("显示全部").click()
        expect(page.locator(".st-key-ranking")).to_contain_text("<b>牙病</b> [x](//y)")
        page.get_by_text("匹配矩阵").click()
        expect(page.locator(".heatmaplayer image")).to_have_count(2)
        expect(page.locator("[data-testid=stMain]").locator("img, a[href]")).to_have_count(0)


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("127.0.0.1", "127.0.0.1", b"101"),
        ("127.0.0.1", "x.invalid", b"403"),
        ("x.invalid", "x.invalid", b"403"),
    ],
)
def test_another_site_cannot_talk_to_the_page(port, host, origin, status):
    request = (
        f"GET /_stcore/stream HTTP/1.1\r\nHost: {host}:{port}\r\nOrigin: http://{origin}:{port}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {base64.b64encode(bytes(16)).decode()}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(request.encode())
        assert client.recv(99).split()[1] == status


def test_from_a_gb18030_export_to_diagnosing_with_its_model(page, home, active, records, tmp_path):
    cells = {"J06.9": "Z99.901,伤风", "A09.9": ",泄泻"}
    export = tmp_path / "门诊.csv"
    lines = ["某某卫生院门诊明细", "门诊号,姓名,主诉,病情经过,诊断编码,西医诊断"] + [
        f"{n:06},张伟,{r.note.chief_complaint},张伟{r.note.hpi},{cells[r.diagnosis]}"
        for n, r in enumerate(records[20:60])
    ]
    export.write_text("\r\n".join([*lines, "合计,40"]), "gb18030")
    (tmp_path / "codes.txt").write_text("Z99.901 重伤风\nZ99.900 伤风\n", "utf-8")

    with served(home) as port:
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_text("模型", exact=True).click()
        page.locator(".st-key-train_files input").set_input_files(export)
        page.get_by_text("列对应和诊断字典").click()
        page.wait_for_timeout(1000)  # a menu closes if the section is still unfolding
        page.locator(".st-key-train_hpi input").click()
        page.get_by_role("option", name="病情经过").click()
        expect(page.get_by_text("现病史 ← 病情经过")).to_be_visible()
        with page.expect_response(re.compile("upload_file")):
            page.locator(".st-key-train_dictionary input").set_input_files(tmp_path / "codes.txt")
        expect(page.get_by_text("读取 40 行：40 份病历、2 种诊断")).to_be_visible()
        page.wait_for_timeout(1000)
        button(page, "train").click()
        expect(button(page, "cancel")).to_be_visible()

        page = page.context.new_page()  # the training does not need the tab that started it
        page.context.pages[0].close()
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_text("模型", exact=True).click()
        expect(page.get_by_text("训练完成，已启用")).to_be_visible(timeout=240_000)
        expect(page.frame_locator("iframe").get_by_text("Per disease")).to_be_visible()
        assert not any(
            "张伟".encode(e) in f.read_bytes()
            for f in home.rglob("*")
            if f.is_file()
            for e in ("utf-8", "gbk")
        )

        diagnose(page, port, "鼻塞流涕，咽痛，打喷嚏两天")
        expect(button(page, "rank0")).to_contain_text("Z99.9 伤风")
        expect(page.get_by_text("本院病历")).to_be_visible()
        page.get_by_label("医生的最终诊断").click()
        page.get_by_role("option", name="伤风").click()
        expect(page.get_by_label("本院编码")).to_have_value("Z99.900 伤风")
        page.get_by_text("去标识后作为相似病历").click()
        button(page, "save").click()
        expect(page.get_by_text("已加入依据")).to_be_visible()

        page.get_by_text("批量").click()
        batch = "id,hpi,diagnosis\n1,鼻塞流涕咽痛,伤风\n2,鼻塞流涕咽痛,痛风\n".encode()
        file = {"name": "b.csv", "mimeType": "text/csv", "buffer": batch}
        page.locator(".st-key-batch_files input").set_input_files(file)
        button(page, "run_batch").click()
        expect(page.get_by_text("共 2 行：1 行的原诊断不在")).to_be_visible()
        with page.expect_download() as download:
            button(page, "downloadCSV").click()
        assert "2,M10.9 痛风,1," in download.value.path().read_text("utf-8")

        page.get_by_text("模型", exact=True).click()
        button(page, "roll_back").click()
        expect(page.get_by_text("small-1 · 使用中")).to_be_visible()
