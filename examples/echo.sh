#!/bin/sh
# MCP from a shell: one line of JSON in, one line out, and no handshake. Needs ferrule and jq on PATH.
set -eu

echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}' | ferrule serve | jq

echo '{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}' | ferrule serve | jq

echo '{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"read_file","arguments":{"filePath":"/etc/hosts"}}}' | ferrule serve --root /etc | jq
