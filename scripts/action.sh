#!/usr/bin/env bash
# The steps of action.yml: action.sh compare | pull | optimize | ship | push. It suits macOS's bash 3.2.
#
# While a step runs, the job's tokens are in no environment and no file, and the log takes no orders.
# shellcheck disable=SC2153 # The names in capitals come from action.yml.
set -eo pipefail

# A process's first environment stays readable whatever it unsets, so start again without the secrets.
if [ "$1" != --clean ]; then
  exec 3< <(printf '%s\n' "$TOKEN" "$GITHUB_OUTPUT" "$GITHUB_STEP_SUMMARY" "$GITHUB_ENV" "$GITHUB_PATH" "$GITHUB_STATE")
  unset TOKEN {GH,GITHUB}_{,ENTERPRISE_}TOKEN GITHUB_{OUTPUT,STEP_SUMMARY,ENV,PATH,STATE}
  for name in ${!ACTIONS_*}; do unset "$name"; done
  exec "$BASH" "$0" --clean "$1"
fi
unset token
{ read -r token; read -r output_file; read -r summary_file; read -r env_file; read -r path_file; read -r state_file; } <&3
exec 3<&- 2>&1

study=(${STUDY:+"--study=$STUDY"})
server=${GITHUB_SERVER_URL:-https://github.com}
files=() contents=() outputs='' summary='' notices=''
export GIT_TERMINAL_PROMPT=0

# Keep a file in memory, and put it back as it was when the step ends.
remember() {
  [ -f "$1" ] || return 0
  files+=("$1")
  contents+=("$(cat "$1"; echo .)")
}

finish() {
  local at
  for ((at = ${#files[@]} - 1; at >= 0; at--)); do printf %s "${contents[at]%.}" > "${files[at]}"; done
  printf %s "$outputs" >> "$output_file"
  printf %s "$summary" >> "$summary_file"
  printf '\n::%s::\n%s\n' "$resume" "$notices"
}

# actions/checkout leaves its token in git's settings, those of submodules too, or in a file that they include.
take_credentials_away() {
  local git_dir file rest key
  git_dir=$(git rev-parse --git-common-dir)
  while IFS= read -r file; do
    [ -f "$file" ] || continue
    remember "$file"
    rest=$(sed -E '/^[[:space:]]*extra[Hh]eader[[:space:]]*=/d; s#(https?://)[^/@"]*@#\1#' "$file")
    printf '%s\n' "$rest" > "$file"
  done < <(
    printf '%s\n' "$git_dir/config" "$RUNNER_TEMP"/git-credentials-*
    git config --local --get-regexp '^include.*\.path$' | sed 's/^.*\.path //' || true
    find "$git_dir/modules" -name config 2> /dev/null || true
    find "${GITHUB_WORKSPACE:-.}" -maxdepth 4 -path '*/.git/config' 2> /dev/null
  )
  # shellcheck disable=SC2016
  key=$RUNNER_TEMP/$(git config --local core.sshCommand | sed -n 's|.* -i "$RUNNER_TEMP/\([^"]*\)".*|\1|p' || true)
  if [ -f "$key" ]; then
    remember "$key"
    : > "$key"
  fi
}

# Git then takes the token from GH_TOKEN, if it has that, and hands it to no helper that would store it.
let_git_ask_for_the_token() {
  git config --add "credential.$server.helper" ''
  # shellcheck disable=SC2016
  git config --add "credential.$server.helper" \
    '!answer() { [ "$1" != get ] || printf "username=x-access-token\npassword=%s\n" "$GH_TOKEN"; }; answer'
  git config --add "url.$server/.insteadOf" "git@${server#*://}:"
}

git_with_token() { GH_TOKEN=$token git "$@"; }

pevo_with_token() { printf %s "$token" | pevo "$@" --with-token "${study[@]}"; }

fetch_history() {
  if [ "$(git rev-parse --is-shallow-repository)" = true ]; then git_with_token fetch --quiet --unshallow origin "$@"; fi
}

# What git would otherwise download as pevo checks the commit out, when it has no token.
fetch_contents() {
  if [ "$(git config remote.origin.promisor)" = true ]; then
    git_with_token fetch --quiet --refetch --no-filter origin "$1"
  fi
  if [ -n "$(git lfs ls-files "$1" 2> /dev/null)" ]; then git_with_token lfs fetch origin "$1"; fi
}

step_compare() {
  local head parents base code=0
  head=$(git rev-parse HEAD)
  parents=$(git cat-file -p HEAD | sed -n '1,/^$/s/^parent //p')
  if [[ $parents = *$'\n'* && $head != "$PROPOSED" ]]; then
    # GitHub's trial merge. Its first parent may be newer than the base that the event names.
    base=${parents%%$'\n'*}
    git cat-file -e "$base" 2> /dev/null || git_with_token fetch --quiet --depth=1 origin "$base"
  else
    fetch_history "$head"
    git cat-file -e "$BASE" 2> /dev/null || git_with_token fetch --quiet origin "$BASE"
    base=$(git merge-base "$BASE" HEAD)
  fi
  fetch_contents "$base"
  fetch_contents "$head"
  summary=$(pevo compare "${base:0:12}" HEAD --markdown "${study[@]}")$'\n' || code=$?
  case $code/$FAIL in
    3/[Ff][Aa][Ll][Ss][Ee]) ;;
    *) return "$code" ;;
  esac
}

step_pull() {
  local empty ref=refs/pevo-checks/${GITHUB_RUN_ID:-0}-$$
  empty=$(git -c user.name=pevo -c user.email=pevo@localhost commit-tree --no-gpg-sign -m Check "$(git mktree < /dev/null)")
  if ! git_with_token push --quiet --no-verify origin "+$empty:$ref"; then
    notices="::error::The job cannot push, so the search was not started. Give it the permission contents: write."
    return 1
  fi
  git_with_token push --quiet --no-verify origin ":$ref" || true
  fetch_history # It shows which wins have been merged.
  fetch_contents "$(git rev-parse HEAD)"
  [ -e pevo.toml ] || pevo init "${study[@]}"
  pevo_with_token pull --optional --trust # Only somebody who may push here can have added a gate.
}

# What is no number goes on as it is, for pevo to refuse.
part_of_budget() { jq -nr --arg all "$DOLLARS" "try ((\$all | tonumber) * $1) catch \$all"; }

step_optimize() {
  pevo_with_token optimize --follow HEAD --keep-pushing "--time-limit=$LIMIT" ${AGENT:+"--agent=$AGENT"} \
    ${DOLLARS:+"--max-dollars=$(part_of_budget 0.75)"} ${COUNT:+"--experiments=$COUNT"}
  summary=$(pevo report --format markdown "${study[@]}")$'\n'
}

step_ship() {
  local status branch onto=HEAD shipped
  status=$(pevo status --json "${study[@]}")
  notices=$(jq -r '.held[] | "::notice::\(.id) is a proven gain, held for its price, which the summary shows."
    + " To take it: pevo pull, \(.accept), pevo push."' <<< "$status")
  # The job's token may not push a branch whose workflows are older than those of the base.
  if branch=$(git symbolic-ref --quiet --short HEAD) &&
    git_with_token fetch --quiet origin "+refs/heads/$branch:refs/remotes/origin/$branch" &&
    git merge-base --is-ancestor HEAD "refs/remotes/origin/$branch"; then
    onto=refs/remotes/origin/$branch
    fetch_contents "$(git rev-parse "$onto")"
  fi
  shipped=$(pevo_with_token ship --split --update --pr --json "--onto=$onto" \
    ${DOLLARS:+"--max-dollars=$(part_of_budget 0.25)"})
  outputs=$(jq -r '"pull-request=\(.branches[0].pull_request // .open[0] // "")", "pull-requests=\(.open | join(" "))"' \
    <<< "$shipped")$'\n'
}

step_push() {
  local bundle
  pevo status --json "${study[@]}" | jq -e .baseline > /dev/null || return 0
  pevo_with_token push && return
  bundle=$(mktemp -d "$RUNNER_TEMP/pevo.XXXXXX")/study.bundle
  pevo push --file "$bundle" "${study[@]}"
  outputs="bundle=$bundle"$'\n'"artifact=pevo-study-$(date +%s)-$$"$'\n'
  notices="::error::The study could not be pushed. It is in this run's artifacts: pevo pull --file study.bundle"
  return 1
}

resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
trap finish EXIT
for file in "$output_file" "$summary_file" "$env_file" "$path_file" "$state_file"; do remember "$file"; done
take_credentials_away
let_git_ask_for_the_token
"step_$2"
