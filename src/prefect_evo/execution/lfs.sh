# A git filter for LFS files that needs no git-lfs. It lies in GIT_DIR/lfs, beside the objects.
# Where git-lfs is installed, git prefers that, and it finds the same objects.
set -eu
here=$(cd -P "${0%/*}" && pwd)

if [ "$1" = install ]; then
  quoted=$(printf %s "$here/filter.sh" | sed "s/'/'\\\\''/g")
  for way in smudge clean; do git config -f "$here/../config" "filter.lfs.$way" "sh '$quoted' $way"; done
  git config -f "$here/../config" lfs.skipDownloadErrors true
  exit
fi

object() { echo "$here/objects/$(echo "$1" | sed 's|^\(..\)\(..\)|\1/\2/&|')"; }
given=$(mktemp "$here/given.XXXXXX")
trap 'rm -f "$given"' EXIT
cat >"$given"
case $1 in
  smudge)
    name=$(head -c 1024 "$given" | sed -n 's/^oid sha256:\([0-9a-f]\{64\}\)$/\1/p')
    [ ! -f "$(object "$name")" ] || { cat "$(object "$name")"; exit; }
    ;;
  clean)
    name=$(sha256sum <"$given" | cut -c1-64)
    pointer='version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n'
    [ ! -f "$(object "$name")" ] || { printf "$pointer" "$name" "$(wc -c <"$given")"; exit; }
    ;;
esac
cat "$given"
