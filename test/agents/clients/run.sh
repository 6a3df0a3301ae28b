#!/bin/sh
# Drives the real agent clients against a scripted model. Usage: npm run test:clients [-- FILTER]
# It needs Linux on x64 and 1.3 GB of disk. CLIENTS_DIR says where the clients are installed.
set -eu
cd "$(dirname "$0")"
clients=${CLIENTS_DIR:-${TMPDIR:-/tmp}/coppice-clients}

mkdir -p "$clients"
npm install --prefix "$clients" --ignore-scripts --no-audit --no-fund --loglevel=error \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

# The clients get a network with nothing but loopback in it, and none of this shell's variables.
as_root=""
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare $as_root --net sh -c 'ip link set lo up && exec env -i "$@"' sh \
  PATH="$PATH" CLIENTS="$clients/node_modules" node --test-reporter=spec --test-name-pattern="${1:-.}" scenarios.js
