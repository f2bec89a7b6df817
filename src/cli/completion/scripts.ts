// Each script hands the words to `trueup __complete`, which prints one candidate a line, or `:files`.
// A candidate is the part after `--flag=`, where the word has that form.

const bash = `_trueup() {
  local words candidate found=() line=\${COMP_LINE:0:COMP_POINT}
  # bash splits COMP_WORDS at = and :, which flags and context names hold.
  read -ra words <<< "$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local value=\${words[\${#words[@]}-1]}
  [[ $value == --*=* ]] && value=\${value#*=}
  local typed=\${value%"$2"}
  while IFS= read -r candidate; do found+=("$candidate"); done < <(trueup __complete -- "\${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  if [[ \${found[0]} == :files ]]; then
    compopt -o default 2>/dev/null
    return 0
  fi
  for candidate in "\${found[@]}"; do
    COMPREPLY+=("$(printf %q "\${candidate#"$typed"}")")
  done
}
complete -F _trueup trueup`;

const zsh = `#compdef trueup
_trueup() {
  local -a found
  found=(\${(f)"$(trueup __complete -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P 1 '--*='
  if [[ $found[1] == :files ]]; then _files; else compadd -a found; fi
}
if [[ $funcstack[1] == _trueup ]]; then _trueup "$@"; else compdef _trueup trueup; fi`;

const fish = `function __trueup_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l flag (string match -r -- '^--[^=]*=' "$current")
    set -l found (trueup __complete -- $words "$current" 2>/dev/null)
    if test "$found[1]" = :files
        set found (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current"))
    end
    string join \\n -- "$flag"$found
end
complete -c trueup -f -a '(__trueup_complete)'`;

export const SCRIPTS = { bash, zsh, fish };
