#!/bin/bash
# record.sh TROUPE VERSION, from the repository's root: writes the sample of a new version of the trace format.
# A sample is never recorded again, so that old files stay readable.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$1" run docs/examples/digits --feed "[[NaN$(printf ',1%.0s' {1..62})]]" --processes 2 --trace "$folder" --trace-level values
(cd "$folder" && tar -cz --owner=0 --group=0 --numeric-owner -- *) >"tests/data/trace/digits-$2.tar.gz"
