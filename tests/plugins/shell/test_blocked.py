"""The decision alone: nothing here is run."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import ToolError
from toolcrib_shell.blocked import BUILT_IN, refuse_blocked


def denial(script, patterns=("git push",)):
    try:
        refuse_blocked(script, patterns)
    except ToolError as error:
        assert error.kind == "denied"
        return error.reason
    return None


PLACES = [
    *("CMD", "a; CMD", "a && CMD", "a || CMD", "a | CMD", "a & CMD", "a\nCMD", "! CMD", "A=1 CMD"),
    *("echo $(CMD)", 'echo "$(CMD)"', "echo `CMD`", r"echo `echo \`CMD\``", "a=$(CMD)"),
    *("cat <(CMD)", "echo ${a:-$(CMD)}", "echo ${a:-`CMD`}", "[[ -n $(CMD) ]]", "a >$(CMD)"),
    *("(CMD)", "{ CMD; }", "f() { CMD; }", "if CMD; then a; fi", "case a in a) CMD;; esac"),
    *("for a in b; do CMD; done", "while a; do CMD; done", "a\n\\CMD", "# a \\\nCMD"),
    *("a\n\\\nCMD", "CMD\n\\;", "sh <<E\n\\CMD\nE", "a\n\n  \\CMD", "a=(1) CMD", "a\r\nCMD"),
    *("env CMD", "env -i -u A B=1 CMD", "/usr/bin/env -- CMD", "env -S 'CMD'", "env - CMD"),
    *("time CMD", "time -p CMD", "time { CMD; }", "time (CMD)", "time ! CMD", "coproc CMD"),
    *("nice -n 5 CMD", "nice -5 CMD", "nohup CMD &", "timeout 5 CMD", "timeout -s KILL -k1 5 CMD"),
    *("sudo CMD", "sudo -Eu root CMD", "sudo --user root A=1 CMD", "su root -c 'CMD'"),
    *("xargs CMD", "xargs -0 -n 1 -I{} CMD", "command CMD", "command -p CMD", "exec -a b CMD"),
    *(r"find . -exec CMD \;", r"find . -exec a {} + -execdir CMD ';'", "stdbuf -o L CMD"),
    *("sh -c 'CMD'", 'bash -lc "CMD"', "bash -eo pipefail -c 'a; CMD'", "bash -c -- 'CMD'"),
    *("bash --norc -c $'a\\nCMD'", "sh -c \"sh -c 'CMD'\"", "sh -c '\"$@\"' sh CMD"),
    *("eval CMD", "eval 'a;' \"CMD\"", "trap 'CMD' EXIT", "flock a -c 'CMD'", "watch -n 1 'CMD'"),
    *("sh <<E\nCMD\nE", "bash -s a <<'E'\na\nCMD\nE", "sh <<-E\n\tCMD\n\tE", "sh <<< 'CMD'"),
    *("a && sudo sh <<E\nCMD\nE", "sh >a <<E\nCMD\nE", "sh <<E >a\nCMD\nE", "(sh) <<E\nCMD\nE"),
    *("cat <<E | sh\nCMD\nE", "cat <<E | tee a | sh\nCMD\nE", ". /dev/stdin <<E\nCMD\nE"),
    *("cat <<E\n$(CMD)\nE", "cat <<E\n`CMD`\nE", "cat <<E\na\n  $(CMD)\nE", "cat <<E\na\nE\nCMD"),
    *("cat <<E && CMD\na\nE", "cat <<A <<B\na\nA\nb\nB\nCMD", "cat <<E; CMD\na\nE"),
    *("echo 'CMD' | sh", r"printf 'a\nCMD\n' | bash", "CMD\necho 'open", "CMD >a 2>&1"),
    "sudo env A=1 nice timeout 5 bash -c 'eval \"nohup CMD\"'",
]


@pytest.mark.parametrize("place", PLACES)
def test_a_blocked_command_is_found_wherever_it_stands(place):
    assert '"git push"' in denial(place.replace("CMD", "git push"))
    assert '"rm -r /"' in denial(place.replace("CMD", "rm -rf /"))
    assert denial(place.replace("CMD", "git status")) is None


SPELLINGS = {
    "git push": [
        *("'git' \"push\"", r"\git pu\sh", "g''it p\"us\"h", "g\\\nit push", "git \\\n  push"),
        *(r'"g"\it push', r"$'g\x69t' $'\160ush'", 'git $"push"', "{git,push}", "git {push,}"),
        *("/usr/bin/git push", "git -C x push", "git -c a=b --no-pager push origin main"),
        *("git --git-dir x push", "git --git-dir=x push", "git >a push", "a | git 2>&1 push"),
    ],
    "rm -r /": [
        *("rm -fr /", "rm -r -f /", "rm -Rf /", "rm --force --recursive /", "rm --rec /"),
        *("rm / -rf", "rm -rfv -- /", "rm -rf build /", "rm -rf /*", "rm -rf //", "rm -rf /a/.."),
        *("/bin/rm -rf '/'", "echo / | xargs rm -rf", "find / -exec rm -rf {} +"),
    ],
    "rm -r ~": ["rm -rf ~", "rm -rf ~/", "rm -rf ~/*", 'rm -rf "$HOME"', "rm -rf ${HOME}/"],
    "rm -r /etc": ["rm -rf /etc/", "rm -rf /{a,etc}"],
    "chmod -R /": ["chmod --recursive 777 /"],
    "mkfs.*": ["/sbin/mkfs.ext4 /dev/sda1"],
    "dd of=/dev/sd*": ["dd if=/dev/zero of=/dev/sda"],
    "> /dev/nvme*": ["cat a >/dev/nvme0n1", "cat a &>> '/dev/nvme0n1'"],
    ":(){ :|:& };:": [":(){ :|:& };:", "bomb() { bomb | bomb & }; bomb"],
}


@pytest.mark.parametrize(
    ("pattern", "script"), [(key, each) for key, many in SPELLINGS.items() for each in many]
)
def test_every_spelling_is_denied_and_names_the_pattern(pattern, script):
    assert f'pattern "{pattern}"' in denial(script)


@pytest.mark.parametrize("pattern", BUILT_IN)
def test_every_built_in_pattern_blocks_its_own_command(pattern):
    assert f'"{pattern}"' in denial(pattern.replace("*", "a"), ())


@pytest.mark.parametrize(
    "script",
    [
        *('echo "rm -rf /"', "echo rm -rf /", "echo '$(git push)' '`git push`'", "# git push"),
        *("rm -rf build", "rm -rf /tmp/build ./* ~/cache", 'rm -rf "$(pwd)/"', "rm -f -- -r /"),
        *("git commit -m push", "git stash push", "git --no-pager stash push", "git -C push log"),
        *("git commit -m 'a; git push'", "grep -r reboot /", "command -v reboot", "man mkfs"),
        *("cat >a.sh <<E\ngit push\nE", "cat <<'E'\n$(git push) `git push`\nE", "sh a.sh reboot"),
        *("sh a.sh <<E\ngit push\nE", "python <<E\nreboot\nE", "sh -c 'echo git push'"),
        *("echo git push | grep git", "env A=reboot ls", "sudo -u halt ls", "find . -name reboot"),
        *("dd if=/dev/sda of=/dev/null", "a >/dev/null </dev/sda", "find / -depth -type l"),
        *("find . -exec rm -rf {} +", r"echo \`git push\`", "f() { f; }", "''", "echo 'open", " "),
    ],
)
def test_what_only_looks_blocked_is_allowed(script):
    assert denial(script) is None


@pytest.mark.parametrize(
    ("pattern", "blocked", "allowed"),
    [
        ("curl", "/usr/bin/curl -s a", "echo curl"),
        ("pip* install", "pip3 -q install a", "pip3 show install"),
        ("kubectl delete", "kubectl -n a delete pod", "kubectl get delete"),
        ("git reset --hard", "git reset HEAD --hard", "git reset --soft HEAD"),
        ("git push --force", "git push origin -uf", "git push --force-with-lease"),
        ("rm -rf", "rm --force a --recursive", "rm -r a"),
        ("rm data", "rm a ./data/", "rm database"),
        ("cat *.csv", "cat a 'b c.csv'", "cat a.txt"),
        ("sudo", "env sudo ls", "ls sudo"),
        ("say it's", 'say "it\'s"', "say its"),
    ],
)
def test_how_an_operators_pattern_matches(pattern, blocked, allowed):
    assert f'"{pattern}"' in denial(blocked, [pattern])
    assert denial(allowed, [pattern]) is None


def test_a_long_script_is_read_to_its_end():
    assert '"git push"' in denial(" && ".join(["true"] * 5000) + " && git push")
    assert '"git push"' in denial("echo $(" * 1500 + "git push" + ")" * 1500)


def test_wrapping_too_deep_to_check_is_denied():
    assert "nested too deeply" in denial("eval " * 100 + "ls")


PIECES = [*" \n;|&(){}'\"`\\$<>,#é", "<<E", "\nE\n", "$(", "sh", "-c", "env ", "find ", "git push"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gets_a_decision_and_is_harmless_in_quotes(text):
    denial(text)
    assert denial(f"echo {shlex.quote(text)}") is None
    assert denial(f"git push\n{text}")
