#!/usr/bin/env bash
# Usage: plan-changed.sh BASE FOLDER
# Writes FOLDER/<stack>.md for each stack that has changed since the commit BASE. Fails if any is refused.
set -euo pipefail
shopt -s nullglob
base=$1 report=$2
deployed=$(mktemp -d)
mkdir -p "$report"
git archive "$base" | tar -x -C "$deployed"

# Bases, charts, manifests and scripts are shared, so a change to anything but docs may change any stack.
shared=$(git diff --name-only "$base" -- . ':!Pulumi.*.yaml' ':!*.md')
# A base may be another stack's file.
stacks=$(git diff --name-only "$base" -- 'Pulumi.*.yaml')
status=0 previews=()
for file in Pulumi.*.yaml; do
  stack=${file#Pulumi.} && stack=${stack%.yaml}
  if [[ ! $stack =~ ^[A-Za-z0-9_.-]+$ ]]; then
    echo "error: $file is not a stack's name" >&2
    exit 1
  fi
  inherited=$(if grep -q extends "$file" Pulumi.yaml 2> /dev/null; then echo "$stacks"; fi)
  if [[ -z $shared$inherited ]] && cmp -s "$file" "$deployed/$file"; then continue; fi
  against=()
  if [[ -f $deployed/$file ]]; then against=(--base "$deployed/$file"); fi
  hardpoint plan --file "$file" "${against[@]}" --markdown --annotations > "$report/$stack.md" || status=1
  if ! grep -q hardpoint-sandbox "$file"; then previews+=("\"$stack\""); fi
done
for file in "$deployed"/Pulumi.*.yaml; do
  if [[ ! -f ${file##*/} ]]; then
    echo "### ⚠️ \`${file##*/}\` is deleted. What it deployed stays until \`pulumi destroy\`." > "$report/${file##*/Pulumi.}.md"
  fi
done
(IFS=, && echo "stacks=[${previews[*]}]") >> "${GITHUB_OUTPUT:-/dev/stdout}"
exit "$status"
