# pevo's side of a sandbox: sh sandbox.sh VERB ARGUMENTS. Each verb can safely be repeated.
set -eu
cd -P "${0%/*}"
root=$PWD
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
PIECE=4194304

# git in workspace $w, through an index that lies outside its tree.
in_tree() (
  cd "$w/tree"
  GIT_DIR=$root/repo GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$root/$w/index exec git -c core.bare=false \
    -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.autocrlf=false "$@"
)

remove() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }; }

init() {
  for tool in git tar gzip flock setsid timeout base64 find stat cksum; do
    command -v $tool >/dev/null || { echo "it lacks $tool"; exit; }
  done
  date +%N | grep -q '^[0-9]' || { echo "its date has no %N"; exit; }
  [ -d repo ] || git init -q --bare --template= --object-format="$1" repo
  mkdir -p data parts repo/refs/pevo
  printf %s "$root"
}

# Without Python, a benchmark runs with no meter.
meter() {
  cat >meter.new && mv meter.new meter.py
  python3 -I -S -c 'import fcntl, sys; assert sys.version_info >= (3, 6); print(sys.executable)' >python || rm python
}

# The arguments start the launcher, whose files are on stdin. Says "yes" or "no", and what the launcher said.
try_isolating() {
  tar -xmof -
  [ -s python ] || { echo "no it has no python3"; return; }
  temp=$(mktemp -d)
  if said=$("$(cat python)" "$@" "try=$temp" -- 2>&1); then echo "yes $said"; else echo "no $said"; fi
  remove "$temp"
}

# Something large comes in numbered parts, and the last of them with the verb that uses it.
part() { cat >"parts/$1"; }
whole() {
  n=0
  while [ $n -lt "$1" ]; do cat parts/$n; n=$((n + 1)); done
  cat
}

unbundle() { # COMMIT FILE
  git --git-dir=repo bundle unbundle "$2" >/dev/null
  echo "$1" >>repo/shallow
  echo "$1" >"repo/refs/pevo/$1"
}

receive() { # COMMIT TAG PARTS
  whole "$3" >bundle
  unbundle "$1" bundle
  [ -z "$2" ] || printf %s "$2" >tag
  rm -f bundle parts/*
}

store() { # DIGEST PARTS
  remove "data/$1"
  mkdir "data/$1"
  whole "$2" | tar -xzof - -C "data/$1"
  rm -f parts/*
}

store_lfs() { # PARTS
  whole "$1" | tar -xzof - -C repo
  sh repo/lfs/filter.sh install
  rm -f parts/*
}

# The steps that a job's plan calls before its command.
reset() { # COMMIT
  remove "$w/scratch" "$w/index.lock" "$w/tree/.git"
  mkdir -p "$w/scratch" "$w/tree/.git/refs" "$w/tree/.git/objects/info"
  in_tree read-tree --reset -u "$1"
  echo "$root/repo/objects" >"$w/tree/.git/objects/info/alternates"
  echo "$1" >"$w/tree/.git/shallow"
  echo "$1" >"$w/tree/.git/HEAD"
  sed 's/bare = true/bare = false/' repo/config >"$w/tree/.git/config"
  cp -p "$w/index" "$w/tree/.git/index"
  [ ! -e tag ] || echo "$1 refs/tags/$(cat tag)" >"$w/tree/.git/packed-refs"
}
sweep() {
  gone=$(in_tree clean -ffdx "$@") || { chmod -R u+rwx "$w/tree" && in_tree clean -ffdxq "$@" && gone=.venv/; }
  # As in checkout.py: uv must build the project again.
  case $gone in *.venv/*) in_tree ls-files -z '*pyproject.toml' | (cd "$w/tree" && xargs -0 -r touch) ;; esac
}
unpack_inputs() { tar -xzmof "$job/inputs.tgz" -C "$w/scratch" && rm "$job/inputs.tgz"; }
state_of() { # PATH
  (cd "$w/tree" && find -H "./$1" \( -name __pycache__ -o -name .cache -o -name .vite -o -name .vite-temp -o -name .vitest \
    -o -name .vitest-cache -o -name .DS_Store \) -prune -o ! -type d -exec stat -c '%n %s %y %z' {} + 2>&1 | sort | cksum)
}
place() { # NUMBER PATH DIGEST copy|link
  [ "$(cat "$w/archive-$1" 2>/dev/null)" != "$3 $(state_of "$2")" ] || return 0
  remove "$w/tree/$2"
  mkdir -p "$(dirname "$w/tree/$2")"
  case $4/$2 in
    link*/node_modules) # As in links.py.
      mkdir "$w/tree/$2"
      find "$root/data/$3/data" -mindepth 1 -maxdepth 1 ! -name .cache ! -name '.vite*' -exec ln -s {} "$w/tree/$2" \; ;;
    link/*) ln -s "$root/data/$3/data" "$w/tree/$2" ;;
    *) cp -a "data/$3/data" "$w/tree/$2" ;;
  esac
}
note() { echo "$3 $(state_of "$2")" >"$w/archive-$1"; }
compare() { [ "$(cat "$w/archive-$1")" = "$3 $(state_of "$2")" ] || echo "$1" >>"$job/report/touched"; }
installs() ( # PATTERNS
  cd "$w/installed" 2>/dev/null || exit 0
  # shellcheck disable=SC2048
  for name in $*; do [ ! -e "$name" ] || echo "$name"; done
)
note_installs() { installs "$@" >"$w/as-set-up"; }
compare_installs() { [ "$(cat "$w/as-set-up" 2>/dev/null)" = "$(installs "$@")" ] || echo >"$job/report/installed"; }

# Kill a job's command, with whatever left its process group but kept its mark.
end() {
  [ -s "$1/pid" ] && read -r pid <"$1/pid" && kill -9 "-$pid" 2>/dev/null || true
  for file in $(grep -lsF "PEVO_JOB=$root/$1" /proc/[0-9]*/environ); do
    file=${file#/proc/}
    kill -9 "${file%/environ}" 2>/dev/null || true
  done
}

halt() {
  for running in $(cat latest beside 2>/dev/null); do
    [ -d "$running" ] && [ ! -e "$running/report.tar" ] || continue
    until flock -n "$running/lock" true; do end "$running"; sleep 0.1; done
  done
}

limited() { PEVO_JOB=$root/$job exec setsid timeout -s KILL "$limit" "$@"; }

work() {
  job=$1
  shift
  . "./$job/plan" # It may set the meter's options as the arguments.
  prepare
  mkdir "$job/report"
  python=$(cat python 2>/dev/null || true) temp=$(mktemp -d)
  code=0 began=$(date +%s.%N)
  (
    . "./$job/env"
    rm "$job/env"
    if [ $# -gt 0 ] && [ -n "$python" ]; then set -- "$python" -I -S "$root/meter.py" "${LC_CTYPE-}" "$@"; else set --; fi
    cd "$w/tree"
    launch "$@" "$(command -v bash || echo sh)" -c "$command"
  ) >"$job/out" 2>"$job/err" 9>&- &
  echo $! >"$job/pid"
  wait $! || code=$?
  echo "$code $began $(date +%s.%N)" >"$job/report/exit"
  end "$job"
  remove "$temp"
  [ $code = 0 ] || [ "$(df -Pk . | { read -r _; read -r _ _ _ free _; echo "$free"; })" -gt 256 ] ||
    { echo "its disk is full" >&2; exit 1; }
  survey
  echo "$job/report" >"$job/names"
  [ ! -d "$w/scratch/results" ] || find "$w/scratch/results" -maxdepth 2 -type f \
    \( \( -name 'result.json*' -o -name 'profile*' -o -name curve \) -size -17409k \
    -o -path '*/results/replay/*' -size -65537k \
    -o \( -name 'task_*.json' -o -name usage \) -size -1025k \) | sort >>"$job/names"
  find "$w/scratch/results/checkpoints" -type f 2>/dev/null | sed 's|.*/checkpoints/||' | head -20 >"$job/report/checkpoints"
  tar -cf - -T "$job/names" | head -c 100000000 >"$job/partial"
  remove "$w/scratch/results"
  mv "$job/partial" "$job/report.tar"
}

# A job that exists is not started again: its output is read from the start.
start() { # JOB SECONDS [beside]
  if [ -e "$1/lock" ]; then
    cat >/dev/null
    if [ "$(cat "${3-latest}")" = "$1" ]; then echo latest; else echo earlier; fi
  else
    [ $# = 3 ] || halt
    [ -d "${1%/*}" ] || remove jobs
    mkdir -p "$1"
    tar -xmof - -C "$1"
    for file in "$1"/commit-*; do [ ! -e "$file" ] || unbundle "${file##*-}" "$file"; done
    echo "$1" >"${3-latest}"
    (flock 9 && { setsid sh "$root/sandbox.sh" work "$1" </dev/null >/dev/null 2>"$1/trouble" 3>&- & }) 9>"$1/lock"
    echo started
  fi
  follow "$1" "$2" 0 0
}

# Wait a while, then print: the state and the sizes, a piece of each stream and, at the end, the report.
follow() { # JOB SECONDS OUT ERR
  state=running
  if timeout "$2" flock "$1/lock" true; then
    [ -e "$1/report.tar" ] || { echo "a job died: $(cat "$1/trouble")" >&2; exit 1; }
    state=ended
  fi
  out=0 err=0
  [ ! -s "$1/out" ] || out=$(wc -c <"$1/out")
  [ ! -s "$1/err" ] || err=$(wc -c <"$1/err")
  echo "$state $out $err"
  piece "$1/out" "$3" $((out - $3))
  piece "$1/err" "$4" $((err - $4))
  [ $state = running ] || [ $((out - $3)) -gt $PIECE ] || [ $((err - $4)) -gt $PIECE ] || cat "$1/report.tar"
}
piece() { [ "$3" -le 0 ] || tail -c "+$(($2 + 1))" "$1" | head -c $(($3 < PIECE ? $3 : PIECE)); }

fetch() { # WORKSPACE BYTES, with the names on stdin
  cd "$1/tree"
  while IFS= read -r name; do
    if [ -f "$name" ] && [ ! -L "$name" ] && [ "$(wc -c <"$name")" -le "$2" ]; then printf '%s\n' "$name"; fi
  done | tar -cf - -T - | head -c "$2"
}

"$@"
