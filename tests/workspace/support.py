"""Real git repositories."""

import subprocess

IDENTITY = ["-c", "user.name=User", "-c", "user.email=user@example.com"]


def git(folder, *arguments):
    command = ["git", "--no-optional-locks", *IDENTITY, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def shell(folder, line):
    subprocess.run(["sh", "-ec", line], cwd=folder, check=True, capture_output=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def commit_all(folder, files=()):
    write(folder, dict(files))
    git(folder, "init", "--quiet", "--initial-branch=main", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=The user's commit")


def changes(folder, commit):
    """What a commit does, such as `A new.txt`."""
    lines = git(folder, "diff", "--name-status", "--no-renames", f"{commit}^", commit).splitlines()
    return [" ".join(line.split()) for line in lines]


def branches(folder):
    return git(folder, "for-each-ref", "--format=%(refname:short)", "refs/heads/yaoki").split()


def checkout_state(folder):
    """All that is the user's: each file, the index, HEAD, the branch and the stash."""
    files = [path for path in folder.rglob("*") if ".git" not in path.parts and path.is_file()]
    files += [folder / ".git" / name for name in ("index", "HEAD", "config")]
    refs = git(folder, "for-each-ref", "refs/heads/main", "refs/stash")
    return {path: path.read_bytes() for path in files}, refs


def locks(folder):
    return [*(folder / ".git").rglob("*.lock"), *(folder / ".git").rglob("locked")]
