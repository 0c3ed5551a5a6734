"""A server whose settings have no tokens."""

import os
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.errors import SettingsError
from lexstream.workers.runtime.listening import invitation
from lexstream.workers.settings import Settings
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.private import TOKEN_FILE, own_token
from tests.support.acts import AIR
from tests.support.serving import TOKENS, as_owner, printed_address, printed_link

OPEN = {
    "GET /v1/",
    "GET /v1/projects",
    "GET /v1/projects/{project_id}",
    "GET /v1/vocabs",
    "POST /v1/classify",
    "POST /v1/diff",
    "POST /v1/projects/{project_id}/suggest",
    "POST /v1/projects/{project_id}/suggest-batch",
}


def test_only_classifying_and_comparing_are_open_to_a_stranger(alone):
    paths = alone.get("openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}

    def is_open(route, headers):
        method, path = re.sub(r"\{\w+\}", "nothing", route).split()
        return stranger.request(method, path, headers=headers, json={}).status_code != 401

    with httpx.Client(base_url=alone.base_url, timeout=120) as stranger:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer"}):
            assert {route for route in routes if is_open(route, headers)} == OPEN | {"POST /v1/session"}


def test_a_stranger_learns_nothing_of_a_model_that_is_only_in_the_registry(new_system, serve, second_model):
    system, bundle = new_system(), Bundle.open(Path(second_model))
    system.services.registry.add(bundle)
    system.services.registry.promote("second", bundle.manifest.version)
    owner = serve(system)

    def statuses(client, model):
        replies = [
            client.get(f"v1/projects/{model}"),
            client.post(f"v1/projects/{model}/suggest", data={"text": AIR}),
            client.post("v1/classify", json={"text": AIR, "model": model}),
        ]
        return {reply.status_code for reply in replies}

    with httpx.Client(base_url=owner.base_url, timeout=120) as stranger:
        assert statuses(stranger, "eu-directory") == {200}
        assert (
            statuses(stranger, "second") == statuses(stranger, f"second@{bundle.manifest.version}") == {404}
        )
        listed = {project["project_id"] for project in stranger.get("v1/projects").json()["projects"]}
    assert listed == {"eu-directory", "eurovoc", "greek-topics"}
    assert statuses(owner, "second") == {200}


def test_the_printed_link_signs_in_and_the_token_stands_nowhere_else(new_system):
    system = new_system(http={"port": 0}, monitoring={"log_level": "DEBUG"})
    server = system.start("serve")
    link, address = printed_link(server), printed_address(server)
    token = system.run("token").stdout.strip()
    assert link == f"{address}?token={token}"

    with httpx.Client(base_url=address, follow_redirects=True, timeout=120) as browser:
        assert browser.get(link[:-1]).url == address
        assert browser.get("v1/results").status_code == 401
        assert browser.get(link).url == address
        session = browser.get("v1/session").json()
        assert (session["role"], session["has_token"]) == ("admin", False)
        assert token not in str(dict(browser.cookies))
    assert httpx.get(f"{address}v1/results", headers=as_owner(system)).status_code == 200
    assert token not in httpx.get(re.search(r"http://\S+/metrics", server.output())[0]).text
    assert server.stop() == 0 and server.output().count(token) == 1
    assert server.log.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("http", [{"print_link": False}, {"tokens": TOKENS}])
def test_no_link_is_printed_for_a_log_or_with_configured_tokens(tmp_path, http):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        assert "token=" not in invitation(listening, Settings(home=tmp_path, http=http))


def test_the_journal_gets_no_link(tmp_path, monkeypatch):
    journal, output = socket.socketpair()
    with journal, output, socket.create_server(("127.0.0.1", 0)) as listening, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        printed = invitation(listening, Settings(home=tmp_path))
    assert "`lexstream token`" in printed and own_token(tmp_path) not in printed


def test_first_starts_that_race_get_one_private_token_that_is_no_object_of_the_store(tmp_path):
    home = tmp_path / "new" / "home"
    with ThreadPoolExecutor(16) as pool:
        tokens = set(pool.map(own_token, [home] * 64))

    assert tokens == {own_token(home)} != {own_token(tmp_path / "other")}
    assert [path.stat().st_mode & 0o777 for path in (home, home / TOKEN_FILE)] == [0o700, 0o600]
    assert list(FolderStore(home).scan()) == []


@pytest.mark.parametrize("spoil", [lambda file: file.chmod(0o644), lambda file: file.write_text("")])
def test_a_token_that_others_could_read_or_that_is_lost_is_replaced(tmp_path, spoil):
    old = own_token(tmp_path)
    spoil(tmp_path / TOKEN_FILE)

    new = own_token(tmp_path)

    assert len(new) == 48 and old != new == own_token(tmp_path)


def test_a_token_file_of_another_user_is_refused(tmp_path, monkeypatch):
    own_token(tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)

    with pytest.raises(SettingsError, match="belongs to another user"):
        own_token(tmp_path)


def test_a_link_in_place_of_the_token_file_is_refused_and_its_target_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / TOKEN_FILE).symlink_to(tmp_path / "notes")

    with pytest.raises(SettingsError, match="Cannot keep the API's token"):
        own_token(tmp_path)
    assert (tmp_path / "notes").read_text() == "mine"
