const POSIX_FUNCTION = `coppice() {
  case " $* " in
    *" -- "*) command coppice "$@" ;;
    *" switch "* | *" remove "*)
      local file code
      file=$(mktemp) || return
      COPPICE_CD_FILE=$file command coppice "$@"
      code=$?
      if [ -s "$file" ]; then cd -- "$(cat "$file")" || code=$?; fi
      rm -f "$file"
      return "$code" ;;
    *) command coppice "$@" ;;
  esac
}`;

/** Each defines a function that lets `switch` and `remove` change folder, and asks Coppice for completions. */
export const SHELL_SCRIPTS = {
  bash: `# In ~/.bashrc: eval "$(coppice completion bash)"
${POSIX_FUNCTION}
_coppice() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$(printf %q "$word")")
  done < <(command coppice complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _coppice coppice`,

  zsh: `# In ~/.zshrc, after compinit: eval "$(coppice completion zsh)"
${POSIX_FUNCTION}
_coppice() {
  local -a found
  found=(\${(f)"$(command coppice complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if (( $+functions[compdef] )); then compdef _coppice coppice; fi`,

  fish: `# In ~/.config/fish/config.fish: coppice completion fish | source
function coppice
    if contains -- -- $argv; or begin; not contains switch $argv; and not contains remove $argv; end
        command coppice $argv
        return
    end
    set -l file (mktemp)
    COPPICE_CD_FILE=$file command coppice $argv
    set -l code $status
    test -s $file; and cd (string collect <$file)
    rm -f $file
    return $code
end
function __coppice_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    command coppice complete -- $words[2..] "$typed" 2>/dev/null
end
complete -c coppice -f -n 'not contains -- -- (commandline -opc)' -a '(__coppice_complete)'`,
};
