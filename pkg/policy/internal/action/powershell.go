package action

import (
	"strings"
)

const cmdletOptions = "-recurse,-r,-rec:recursive -force -encoding,-filter,-include,-exclude,-erroraction,-itemtype,-value= "

// cmdlets describes PowerShell and its commands. Their aliases that are also
// POSIX programs, such as rm and cat, are read as those.
var cmdlets = map[string]program{
	"powershell, pwsh": {
		options: `-command,-c=rest -file,-f=read -encodedcommand,-enc,-ec,-e=code -executionpolicy,-ep,-windowstyle=
			-workingdirectory,-wd=dir -version,-help:query`,
		operands: "rest", traits: oneDash, run: runPowerShell,
	},
	"remove-item, ri, del, erase, rd": {
		options: cmdletOptions + "-path,-literalpath=operand", operands: "delete...", traits: oneDash,
	},
	"get-content, gc, get-item, get-childitem, gci, dir, import-csv": {
		options: cmdletOptions + "-path,-literalpath=operand -tail,-totalcount=", operands: "read...", traits: oneDash,
	},
	"set-content, add-content, clear-content, out-file, new-item, ni, tee-object": {
		options: cmdletOptions + "-path,-literalpath,-filepath=write", operands: "write text...", traits: oneDash,
	},
	"copy-item, cpi, copy": {
		options: cmdletOptions + "-path,-literalpath,-destination=operand", operands: "copy... target", traits: oneDash,
	},
	"move-item, mi, move, rename-item, ren": {
		options:  cmdletOptions + "-path,-literalpath,-destination,-newname=operand",
		operands: "move... target", traits: oneDash | recurses,
	},
	"set-location, sl, push-location": {
		options: "-path,-literalpath=operand", operands: "text...", traits: builtin | oneDash, run: runCd,
	},
	"invoke-webrequest, iwr, invoke-restmethod, irm": {
		options:  "-uri=url -outfile=save -infile=read -method,-body,-headers,-contenttype= -proxy=url",
		operands: "url", traits: oneDash | fetches,
	},
	"invoke-expression, iex, invoke-command, icm, start-process, saps, start-job, add-type, set-alias, new-alias": {
		traits: oneDash, run: runUnread,
	},
	"write-host, write-output, select-object, where-object, sort-object": {
		operands: "text...", traits: oneDash,
	},
}

func runPowerShell(p *process) {
	switch {
	case p.has("-file"), p.hasRole(asCode):
	case len(p.tail) == 0 || p.tail[0] == "-":
		p.markOpaque(p.stdin)
	default:
		code := strings.Join(p.tail, " ")
		p.markIfUnknown(code)
		sub := p.shell
		sub.powerShell(code)
	}
}

// powerShell interprets the part of PowerShell that is made of words, quotes,
// pipes and lists. It gives up on anything else, but reads on, so that the
// commands inside blocks and parentheses are found too.
func (sh *shell) powerShell(script string) {
	if sh.scriptLeft -= len(script); sh.scriptLeft < 0 {
		sh.markTruncated()
		return
	}
	var (
		argv     []string
		outer    [][]string // the commands whose brackets are open
		redirect bool
	)
	// Whatever a command prints may reach any later one.
	flush := func() {
		out := sh.capture(func() { sh.state = sh.exec(argv, nil).either() })
		sh.stdin, argv = blur(sh.stdin, out), nil
	}
	sh.stdin = unknown
	for script += "\n"; script != "" && sh.spend(wordCost); {
		token, rest, isWord := sh.powerShellToken(script)
		script = rest
		switch {
		case isWord && redirect:
			if redirect = false; token != hole("$null") {
				sh.addPath(token, Write, itself)
			}
		case isWord && len(argv) == 0:
			argv = append(argv, strings.ToLower(token))
		case isWord:
			argv = append(argv, token)
		case token == ">", token == ">&":
			redirect = token == ">"
			if n := len(argv) - 1; n > 0 && (isNumber(argv[n]) || argv[n] == "*") {
				argv = argv[:n] // the stream's number
			}
		case token == "(":
			outer, argv = append(outer, argv), nil
		case token == ")" && len(outer) > 0:
			flush()
			outer, argv = outer[:len(outer)-1], append(outer[len(outer)-1], sh.stdin)
		case token != "":
			flush()
		}
	}
}

// powerShellToken cuts the next word or operator off s. White space and
// comments are an empty operator.
func (a *analysis) powerShellToken(s string) (token, rest string, isWord bool) {
	switch {
	case strings.HasPrefix(s, ">&1"):
		return ">&", s[3:], false
	case strings.HasPrefix(s, "&&"):
		return ";", s[2:], false
	}
	switch s[0] {
	case ' ', '\t', ',':
		return "", s[1:], false
	case '#':
		return "", s[len(before(s, "\r\n")):], false
	case ';', '|', '&', '\r', '\n', '>':
		return s[:1], s[1:], false
	case '(', ')', '{', '}', '<':
		a.markIncomplete()
		return s[:1], s[1:], false
	}

	var word strings.Builder
	var quote byte
	for s != "" && (quote != 0 || !strings.Contains(" \t,;|&\r\n><(){}", s[:1])) {
		c := s[0]
		s = s[1:]
		switch {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != '\'' && c == '$':
			name := s[:len(s)-len(strings.TrimLeft(s, nameChars))]
			word.WriteString(powerShellVariable(name))
			if s = s[len(name):]; name == "" {
				a.markIncomplete()
			}
		case quote != '\'' && c == '`', quote == 0 && word.Len() == 0 && (c == '@' || c == '['):
			a.markIncomplete() // an escape, splatting, a here-string or a type
		case c >= 0x80 && (quote == 0 || strings.HasPrefix(s, "\x80")):
			a.markIncomplete() // typographic quotes, dashes and spaces count as the plain ones
			word.WriteByte(c)
		case c == '\\':
			word.WriteByte('/')
		default:
			word.WriteByte(c)
		}
	}
	if quote != 0 {
		a.markIncomplete()
	}
	return word.String(), s, true
}

const nameChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

func powerShellVariable(name string) string {
	switch name = strings.ToLower(name); name {
	case "home", "env:home", "env:userprofile":
		return home
	}
	return hole("$" + name)
}
