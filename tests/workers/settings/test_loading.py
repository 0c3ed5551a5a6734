import pytest

from lexstream.workers.errors import SettingsError
from lexstream.workers.settings import load_settings


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text, encoding="utf-8": (tmp_path / "lexstream.toml").write_bytes(text.encode(encoding))


def test_defaults_keep_everything_in_the_home_folder(write, tmp_path):
    settings = load_settings()
    assert settings.inbox_location == f"{tmp_path.resolve()}/.lexstream/inbox"
    assert [subscription.address for subscription in settings.subscriptions] == ["lexstream.results"]


def test_variables_override_single_keys_of_the_file(write, monkeypatch):
    write('store = "s3://file"\r\n[work]\r\nlease_seconds = 5\r\nmax_chunks = 7\r\n', "utf-8-sig")
    monkeypatch.setenv("LEXSTREAM_STORE", "s3://variable")
    monkeypatch.setenv("LEXSTREAM_WORK__LEASE_SECONDS", "9")
    monkeypatch.setenv("LEXSTREAM_ROUTES", '[{"models": ["x"]}]')
    settings = load_settings()
    assert (settings.store, settings.work.lease_seconds, settings.work.max_chunks) == ("s3://variable", 9, 7)
    assert settings.routes[0].models == ["x"]


def test_an_unknown_variable_only_warns(write, monkeypatch, caplog):
    monkeypatch.setenv("LEXSTREAM_REDIS_PORT", "tcp://injected:6379")
    assert load_settings().redis_url is None
    assert "LEXSTREAM_REDIS_PORT" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[work]\nlease = 3", "work.lease: unknown key"),
        ('store = "https://laws"', "s3://bucket/prefix"),
        ('store = "s3://"', "bucket's name"),
        ('store = "laws"\ninbox = "laws/"', "the store, laws, lies within the inbox"),
        ('store = "s3://laws/.out"\ninbox = "s3://laws"', "lies within the inbox"),
        ('store = "s3://laws"\nhome = "state"\ninbox = "."', "the home, .*state, lies within the inbox"),
        ('[[subscriptions]]\nname = "a"\ntransport = "kombu"\nurl = "ampq://host"', "0.url: must start with"),
        (
            '[events]\nminio_list = "a"\nminio_redis_url = "redis://:a/b@host"',
            "minio_redis_url: has no valid",
        ),
        ("store = laws", "line 1"),
        ('[[subscriptions]]\nname = "a"\n[[subscriptions]]\nname = "a"', "two subscriptions"),
        ('[[routes]]\nmodels = ["a"]\nlanguages = ["greek"]', "routes.0.languages"),
    ],
)
def test_a_mistake_is_named(write, text, cause):
    write(text)
    with pytest.raises(SettingsError, match=cause):
        load_settings()


@pytest.mark.parametrize(
    ("url", "cause"), [("rediz://:hunter2@host", "redis://"), ("redis://:hunter2/x@host", "percent-encode")]
)
def test_a_password_appears_in_no_error_or_dump(write, url, cause):
    write(f'redis_url = "{url}"')
    with pytest.raises(SettingsError, match=cause) as caught:
        load_settings()
    write('redis_url = "redis://:hunter2@host"')
    assert "hunter2" not in f"{caught.value} {load_settings()!r}"


def test_a_named_file_must_exist(write, monkeypatch):
    monkeypatch.setenv("LEXSTREAM_CONFIG", "elsewhere.toml")
    with pytest.raises(SettingsError, match=r"elsewhere\.toml"):
        load_settings()


def test_the_home_folder_may_hide_in_the_inbox(write):
    write('inbox = "."')
    assert load_settings().home.name == ".lexstream"


@pytest.mark.parametrize("variable", ["LEXSTREAM_WORK__LEASE", "LEXSTREAM_HTTP", "LEXSTREAM_HTTP_PORT"])
def test_a_variable_that_only_resembles_a_setting_is_ignored(write, monkeypatch, caplog, variable):
    defaults = load_settings()
    monkeypatch.setenv(variable, "tcp://injected:8470")
    assert load_settings() == defaults
    assert variable in caplog.text


def test_only_a_list_is_read_as_json(write, monkeypatch):
    monkeypatch.setenv("LEXSTREAM_HTTP__TOKEN", "1234567890" * 4)
    monkeypatch.setenv("LEXSTREAM_EURLEX__LANGUAGES", '["de", "el"]')
    settings = load_settings()
    assert settings.http.token.get_secret_value() == "1234567890" * 4
    assert settings.eurlex.languages == ["de", "el"]


@pytest.mark.parametrize("variable", ["LEXSTREAM_ROUTES", "LEXSTREAM_EURLEX__LANGUAGES"])
def test_a_list_that_is_not_json_is_named(write, monkeypatch, variable):
    monkeypatch.setenv(variable, "de, el")
    with pytest.raises(SettingsError, match=r"(?s)JSON.*(routes|eurlex)"):
        load_settings()
