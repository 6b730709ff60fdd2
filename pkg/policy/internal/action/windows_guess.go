package action

import (
	"strings"
)

// Codex calls its shell Bash and Cursor calls it Shell, even where it is PowerShell or cmd.exe.
// So the line itself must tell. These match what only one of the shells would be given, once
// the text in quotes is gone.
var (
	quotedText = lazyRegexp(`"[^"]*"|'[^']*'`)

	powerShellSigns = lazyRegexp(`(?im)(^|[;|&({=])\s*(` + cmdletVerbs + `)-[a-z]{3,}\b([^-./=]|$)|` +
		`\$\{?env:|\]::|(^|[;{])\s*\$[\w:]+\s*\+?=|\$(null|true|false|_\.)|^\s*&|\bforeach\s*\(|@[({]|\|\s*[%?]\s|` +
		`\s-(rec(u|ur|urs|urse)?|force|fo|whatif|erroraction|literalpath)(\s|:|$)|` +
		`(^|[;|(])\s*(iwr|irm|gci|gc|ri)\s|\|\s*iex\b`)
	cmdSigns = lazyRegexp(`(?im)(^|[&|(])\s*@?((rd|rmdir|del|erase|dir|copy|move)\s*(\S+\s+)?` +
		`(/[a-z])+(\s|$)|cd\s+/d\s+[^\s&;|]|` +
		`if\s+(not\s+)?(exist|defined|errorlevel)\s|for\s+(/[dflr]\s|%)|echo off)|>\s*nul\b`)
	percentSign = lazyRegexp(`%[A-Za-z_]{3,}%`)
	pathSigns   = lazyRegexp(`(?im)(\b[a-z]:|[\s"']\.\.?|^\.|~|\$home|\s\\)\\|\w\\[\w.*]\w|` +
		`(^|[;|&])\s*(del|rd|erase|type|copy|move)\s`)
	bashSigns = lazyRegexp(`(?m)<<|/dev/null|(^|\s)/(mnt/)?[a-z]/[^\s/]{2}|[;\n]\s*(then|done|fi)\b|` +
		`(^|[;&|(])\s*(export\s+)?\w+=|\\\n|\$\{\w+[:%#/][-=?+*%#/]|\$'|\[\[`)
	singleQuoted = lazyRegexp(`'[^']*'`)
	psVariable   = lazyRegexp(`(?i)(^|[^\\])\$env:\w`)
	driveSign    = lazyRegexp(`\b[A-Za-z]:\\`)

	// windowsSigns spares most lines from other systems the search for the rest.
	windowsSigns = lazyRegexp(`[A-Za-z]:\\|\$env:|\]::|\b[A-Z][a-z]+-[A-Z][a-z]|\|\s*iex\b|` +
		`%[A-Z]{4,}%| /[sS] /[qQ]`)
)

// anyShell interprets a line for a tool that does not say which shell it has.
func (sh *shell) anyShell(line string) outcome {
	onWindows := hasDrive(sh.workspace)
	mayBeWindows := onWindows || sh.workspace == "."
	if len(line) > maxScript || !onWindows && !windowsSigns().MatchString(line) {
		return sh.script(line)
	}
	bare := quotedText().ReplaceAllString(line, `""`)
	isBash := bashSigns().MatchString(bare)
	var read func(*shell, string)
	switch {
	case isBash && !mayBeWindows, strings.Contains(bare, "<<"):
	case powerShellSigns().MatchString(bare),
		!isBash && psVariable().MatchString(singleQuoted().ReplaceAllString(line, "")):
		read = (*shell).powerShell
	case isBash && !strings.Contains(strings.ToLower(bare), "set "):
	case cmdSigns().MatchString(bare), onWindows && percentSign().MatchString(line) && !strings.Contains(line, "$"):
		read = (*shell).cmd
	case !isBash && pathSigns().MatchString(bare) && (onWindows || driveSign().MatchString(bare)):
		read = (*shell).powerShell
	}
	if read == nil {
		return sh.script(line)
	}
	// The guess may be wrong, so what the other shell would surely do counts as well.
	other := *sh
	if !mayBeWindows {
		other.onlyIfSure(func() { read(&other, line) })
		return sh.script(line)
	}
	if isBash || strings.Contains(line, "`") || strings.Contains(line, `\"`) || strings.Contains(line, `\'`) ||
		strings.Contains(line, "<#") || strings.Contains(bare, ";") && cmdSigns().MatchString(bare) {
		other.onlyIfSure(func() { other.script(line) })
	}
	read(sh, line)
	return always(sh.state)
}

// onlyIfSure calls f, and then forgets the doubts that it raised.
func (a *analysis) onlyIfSure(f func()) {
	commands, paths, incomplete := len(a.commands), a.paths, a.incomplete
	a.paths = facts[Path]{}
	f()
	for _, p := range a.paths.list {
		if !below(p.Path, anywhere) {
			paths.add(p)
		}
	}
	sure := a.commands[:commands]
	for _, c := range a.commands[commands:] {
		if !c.Opaque || c.Downloaded {
			sure = append(sure, c)
		}
	}
	paths.overflow = paths.overflow || a.paths.overflow
	a.commands, a.paths, a.incomplete = sure, paths, incomplete || a.truncated
}
