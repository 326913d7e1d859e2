"""What a release has stored, or sent, opens in every later one. tests/stored keeps the samples."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
import zmq
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from daemons import ROOT, run
from optswarm import messages
from programs import optswarm, search, size_of, small

V1 = ROOT / "tests/stored/v1"
# Of the objects in v2/link.tar.xz.
STORED_LINK = ["clang-22", "--target=thumbv7m-none-eabi", "-mcpu=cortex-m3", "-Oz", "-flto"]
STORED_LINK += ["-fuse-ld=lld", "-nostdlib", "board.o", "main.o", "-T", "board.ld"]
STORED_LINK += ["-o", "firmware.elf"]


def test_a_newer_or_damaged_store_is_refused_untouched():
    search(small(), "--episodes", 2)
    store = Path("optswarm-out/run.db")
    database = sqlite3.connect(store)
    database.execute("PRAGMA user_version = 99")
    database.close()
    for content, status, cause in (
        (store.read_bytes(), 2, "version 99"),
        (b"x" * 5000, 1, "damaged"),
    ):
        store.write_bytes(content)
        assert cause in optswarm("search", "small.c", "--episodes", 2, status=status).stderr
        assert store.read_bytes() == content


def test_what_version_1_stored_still_opens():
    shutil.copytree(V1, "old")
    optswarm("apply", "old/recipe.json", "old/input.ll", "-o", "again.o")
    done = optswarm("search", "old/input.ll", "--episodes", 12, "--out", "old")
    assert "resumes after 8 episodes" in done.stderr or "compiler changed" in done.stderr


def test_a_recipe_of_another_llvm_is_said_so():
    recipe = json.loads((V1 / "recipe.json").read_text())
    Path("recipe.json").write_text(json.dumps({**recipe, "compiler": "LLVM 19.1.7"}))
    done = optswarm("apply", "recipe.json", V1 / "input.ll", "-o", "again.o")
    assert "recipe.json: it was searched with LLVM 19.1.7, and this is LLVM 22" in done.stderr


def members(path):
    """Each field and enum value of a set of .proto files, with all that its users rely on."""

    def within(scope, messages, enums):
        for enum in enums:
            yield from ((scope, enum.name, value.name, value.number) for value in enum.value)
        for message in messages:
            name = f"{scope}.{message.name}"
            yield from (
                (name, f.name, f.number, f.label, f.type, f.type_name) for f in message.field
            )
            yield from within(name, message.nested_type, message.enum_type)

    files = FileDescriptorSet.FromString(Path(path).read_bytes()).file
    return {member for f in files for member in within(f.package, f.message_type, f.enum_type)}


def test_every_field_of_version_1_is_as_it_was():
    run("protoc", "-I", ROOT, "-o", "now.desc", *ROOT.glob("proto/*.proto"))
    assert len(members(V1 / "protos.desc")) > 300
    assert members(V1 / "protos.desc") - members("now.desc") == set()


def test_a_request_of_version_1_is_served(cluster):
    cluster.coordinator()
    cluster.worker()
    with zmq.Context() as context, context.socket(zmq.REQ) as client:
        client.linger, client.rcvtimeo = 0, 60_000
        client.connect(f"tcp://{cluster.clients}")
        client.send((V1 / "add_program.pb").read_bytes())
        response = messages.Response.FromString(client.recv())
    assert (response.error, len(response.session.program)) == ("", 32)


def test_a_recipe_of_version_2_still_applies():
    recipe = ROOT / "tests/stored/v2/recipe.json"
    assert optswarm("apply", recipe, V1 / "input.ll", "-o", "again.o").stderr == ""


def test_a_link_that_protocol_2_stored_is_still_replayed_and_launched():
    run("tar", "-xf", ROOT / "tests/stored/v2/link.tar.xz")
    said = optswarm("validate", "old").stdout
    assert "confirmed  770 -> 742" in said
    assert "the link, which was not audited" in said
    done = optswarm("cc", "--strict", "--recipes", "old", *STORED_LINK)
    assert (done.stderr, size_of("firmware.elf")) == ("", 742)


def test_a_recipe_of_version_3_still_applies_with_what_its_audit_fenced():
    stored = ROOT / "tests/stored/v3"
    done = optswarm("apply", stored / "recipe.json", stored / "input.bc", "-o", "again.o")
    assert done.stderr == ""
    names = run("llvm-nm-22", "again.o").stdout
    assert ("tenth" in names, "__aeabi_uidiv" in names) == (True, False)


@pytest.mark.parametrize("name", ["firmware.recipe", "recipe.json"])
@pytest.mark.parametrize("version", ["v4", "v5"])
def test_a_recipe_since_version_4_gives_the_checked_code_or_names_other_passes(name, version):
    """If our passes now make other code of it, raise kPassesVersion."""
    run("tar", "-xf", ROOT / "tests/stored/v2/link.tar.xz")
    Path("recipes/firmware").mkdir(parents=True)
    shutil.copy(ROOT / "tests/stored" / version / name, "recipes/firmware")
    said = optswarm("cc", "--recipes", "recipes", *STORED_LINK).stderr
    assert said == "" or "searched with version 1 of optswarm's passes" in said
    assert size_of("firmware.elf") <= 746


def test_a_search_from_a_recipe_of_version_4_gains_the_passes_that_came_later():
    run("tar", "-xf", ROOT / "tests/stored/v2/link.tar.xz")
    Path("recipes/firmware").mkdir(parents=True)
    shutil.copy(ROOT / "tests/stored/v4/recipe.json", "recipes/firmware")
    words = ("--link", "--from", "recipes", "--without", "trimming", "--episodes", 1)
    (program,) = search(*words, "--", *STORED_LINK)["programs"]
    assert "optswarm-rewrite" in Path(program["recipe"]).read_text()
