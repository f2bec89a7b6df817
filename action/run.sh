# Runs trueup with the action's inputs. A plan's Markdown goes to the log, the job's summary and a file.
set -euo pipefail

fail() {
  echo "::error::$1"
  exit 1
}

case "$COMMAND" in
  plan) words=(plan --output markdown) ;;
  run) words=(run) ;;
  sync) words=(sync --yes) ;;
  *) fail "The input command must be plan, run or sync." ;;
esac
[[ $COMMENT =~ ^([Tt]rue|TRUE|[Ff]alse|FALSE)$ ]] || fail "The input comment must be true or false."

folder=$(mktemp -d "$RUNNER_TEMP/trueup-run-XXXXXX")
trap 'rm -f "$folder/kubeconfig" "$folder/words"' EXIT

# xargs splits words and reads quotes as a shell does, but runs nothing.
if [[ $ARGS == *[![:space:]]* ]]; then
  printf '%s\n' "${ARGS//$'\r'/}" | xargs printf '%s\0' > "$folder/words" || fail "The input args has an open quote."
  while IFS= read -r -d '' word; do words+=("$word"); done < "$folder/words"
fi

if [ -n "$KUBECONFIG_TEXT" ]; then
  export KUBECONFIG="$folder/kubeconfig"
  printf '%s\n' "$KUBECONFIG_TEXT" > "$KUBECONFIG"
fi
unset KUBECONFIG_TEXT

# The output quotes manifests, and the runner must not take a line of theirs for a workflow command.
resume=$(openssl rand -hex 16)
echo "::stop-commands::$resume"
code=0
if [ "$COMMAND" = plan ]; then
  trueup "${words[@]}" > "$folder/plan.md" || code=$?
  tee -a "$GITHUB_STEP_SUMMARY" < "$folder/plan.md"
  if [ -s "$folder/plan.md" ]; then echo "plan=$folder/plan.md" >> "$GITHUB_OUTPUT"; fi
else
  trueup "${words[@]}" || code=$?
fi
echo "::$resume::"
echo "exit-code=$code" >> "$GITHUB_OUTPUT"
exit "$code"
