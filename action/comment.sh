# Posts a plan on the pull request, or updates the comment that the same step left there before.
set -euo pipefail

issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
# A blocked plan is answered by adding --allow, and the plan after that replaces it.
subject=$(tr -s '[:space:]' ' ' <<< "$SUBJECT" | sed -E 's/ --allow[= ][^ ]+//g')
marker="<!-- trueup $(printf %s "$subject" | openssl dgst -sha256 -r | cut -c1-16) -->"

# The token goes in on stdin, where a list of processes does not show it.
api() {
  curl --fail --silent --show-error --header @- --header "Content-Type: application/json" "$@" \
    <<< "Authorization: Bearer $TOKEN" && return
  echo "::error::Cannot comment. The job needs the permission pull-requests: write." >&2
  return 1
}

# A person can edit their own comment later, so one that only copies the marker is passed over.
earlier=
for ((page = 1; ; page++)); do
  comments=$(api "$issues/$NUMBER/comments?per_page=100&page=$page")
  earlier=$(jq -j --arg marker "$marker" \
    'first(.[] | select(.user.type == "Bot" and (.body | startswith($marker)))).id' <<< "$comments")
  if [ -n "$earlier" ] || [ "$(jq -j length <<< "$comments")" -lt 100 ]; then break; fi
done

jq --raw-input --slurp --arg marker "$marker" '{body: ($marker + "\n" + .)}' "$PLAN" > "$PLAN.json"
if [ -n "$earlier" ]; then
  api --request PATCH --data-binary "@$PLAN.json" "$issues/comments/$earlier" > /dev/null
else
  api --data-binary "@$PLAN.json" "$issues/$NUMBER/comments" > /dev/null
fi
