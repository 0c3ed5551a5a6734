"""lexstream as users get it: installed outside the checkout, and through the demo."""

import subprocess
import sys
import sysconfig
import venv

import httpx
import pytest

from tests.support.acts import AIR, EXAMPLES, chapter
from tests.support.environment import ROOT, missing, program
from tests.support.processes import wait_for
from tests.support.serving import as_owner, printed_address

PROGRAM = """
import sys
import lexstream, pipelines, schemas, workers

print(schemas.OWNER, workers.OWNER, pipelines.OWNER, lexstream.classify(sys.argv[1]).labels[0].path_ids[0])
"""


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_copy_classifies_and_serves(origin, tmp_path, new_system):
    program("redis-server")
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        missing("a git checkout")
    requirement = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}"

    # The dependencies are borrowed, to spare their download. Our editable install is not: it is a .pth file.
    venv.create(tmp_path / "env")
    python, site = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    system = new_system(command=[tmp_path / "env/bin/lexstream"])
    found = subprocess.check_output(
        [python, "-c", "import lexstream; print(lexstream.__file__)"], cwd=system.folder
    )
    assert found.decode().startswith(str(site))

    installed = {path.name for path in site.iterdir() if path.suffix not in (".pth", ".dist-info")}
    assert installed == {"lexstream"}

    # A user's program, whose own modules have the names of our folders.
    for name in ("schemas", "workers", "pipelines"):
        (system.folder / f"{name}.py").write_text("OWNER = 'user'")
    (system.folder / "program.py").write_text(PROGRAM)
    printed = subprocess.check_output([python, "program.py", EXAMPLES / "cod-quota.html"], cwd=system.folder)
    assert printed.split() == [b"user", b"user", b"user", b"04"]
    module = subprocess.check_output([python, "-m", "lexstream", "classify", EXAMPLES], cwd=system.folder)
    assert b"04 FISHERIES" in module

    address = printed_address(system.up())
    system.put("a.txt", AIR)
    assert chapter(system.result()) == "07"
    with httpx.Client(base_url=address, headers=as_owner(system), timeout=120) as page:
        assert "lexstream" in page.get("").text
        for file in (ROOT / "workers/http/page").iterdir():
            assert page.get(f"page/{file.name}").content == file.read_bytes()
        wait_for(lambda: page.get("v1/results").json()["total"] == 1)
    assert (site / "lexstream/py.typed").exists()


@pytest.mark.long
def test_the_demo_shows_a_result_for_each_example():
    program("redis-server")
    shown = subprocess.check_output([sys.executable, ROOT / "examples" / "demo.py"], text=True)
    assert all(name in shown for name in ("07 TRANSPORT POLICY", "04 FISHERIES", "09 TAXATION"))
    assert "greek-forest-fires.txt  (greek-topics, new)" in shown
