#!/bin/sh
# A turn, its diff, a restore and an undo, on a scratch repository that is deleted afterwards.
set -eu
command="$(cd "$(dirname "$0")/.." && pwd)/dist/coppice.cjs"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export COPPICE_BACKGROUND=0

coppice() {
  printf '\n$ coppice %s\n' "$*"
  node "$command" "$@"
}

unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
git init -q "$scratch/demo"
cd "$scratch/demo"
mkdir docs
echo "a first line" > README.md
echo "How to use it." > docs/guide.md
git add -A
git -c user.name=Demo -c user.email=demo@example.com -c commit.gpgSign=false commit -q --no-verify -m "Start"

coppice run -w fix -- sh -c 'echo "a better line" > README.md; rm -r docs'
coppice -w fix log
coppice -w fix diff --turn 2
coppice -w fix restore 1
coppice -w fix undo
coppice list
coppice remove fix
coppice recover fix
