package action

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirected interprets a statement's command under its redirections.
func (sh *shell) redirected(stmt *syntax.Stmt) outcome {
	stdin, stdout := sh.stdin, sh.stdout
	defer func() { sh.stdin, sh.stdout = stdin, stdout }()

	// A simple command's words are expanded before its redirections apply.
	var argv, env []string
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if simple {
		argv, env = sh.words(call)
	}
	if simple || stmt.Redirs != nil {
		defer sh.beginPart(simple)()
	}
	var sinks []sink
	for _, r := range stmt.Redirs {
		sinks = append(sinks, sh.redirect(r)...)
	}
	start := *sh
	var result outcome
	run := func() {
		if simple {
			result = sh.call(argv, env)
			return
		}
		sh.stdin = blur(sh.stdin) // each command in it may consume a part
		result = sh.compound(stmt.Cmd)
	}
	if len(sinks) == 0 {
		run()
	} else {
		out := sh.capture(run)
		for _, s := range sinks {
			start.writeSink(s, out)
		}
	}
	if len(stmt.Redirs) > 0 {
		// If a redirection fails, the command does not run at all.
		result.failed = result.failed.join(start.state)
	}
	return result
}

// A sink is a file to which standard output is redirected.
type sink struct {
	name   string
	add    bool
	socket bool           // it is a connection to another machine
	reader []*syntax.Stmt // it is a process substitution, and these read it
}

func (sh *shell) writeSink(s sink, out string) {
	if s.socket {
		sh.sendToSocket(out)
		return
	}
	if s.reader != nil {
		sub := *sh
		sub.stdin = out
		sub.list(s.reader)
		return
	}
	sh.store(s.name, out, s.add)
	if s.name != "/dev/null" {
		// It may lead back to the reader, as /dev/stdout does.
		sh.print(blur(out))
	}
}

// redirect records what r touches and applies it to standard input. It
// returns the files, if any, to which r sends standard output.
func (sh *shell) redirect(r *syntax.Redirect) []sink {
	fd := ""
	if r.N != nil {
		fd = r.N.Value
	}
	input := func(text string) {
		if fd == "" || fd == "0" {
			sh.stdin = text
		}
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		text := sh.hereDocument(r)
		sh.noteRedirect(fd+"<<<", strings.TrimSuffix(text, "\n"))
		input(text)
		return nil
	case syntax.WordHdoc:
		text := sh.text(r.Word)
		sh.noteRedirect(fd+"<<<", text)
		input(text + "\n")
		return nil
	}

	if to, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && len(r.Word.Parts) == 1 {
		if to.Op == syntax.CmdOut && r.Op == syntax.RdrOut && fd == "" && to.Stmts != nil {
			return []sink{{reader: to.Stmts}}
		}
	}

	var sinks []sink
	for _, name := range sh.fields([]*syntax.Word{r.Word}) {
		sh.noteRedirect(fd+r.Op.String(), name)
		isFD := name == "-" || isNumber(strings.TrimSuffix(name, "-"))
		switch {
		case r.Op == syntax.DplIn:
			input(blur(sh.stdin))
		case r.Op == syntax.DplOut && isFD && sh.hasSocket && fd == "" && name > "2":
			sinks = append(sinks, sink{socket: true})
		case r.Op == syntax.DplOut && isFD:
			sh.print(unknown) // streams are mixed or parted
		case sh.socket(name):
			if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut {
				input(download)
			} else if sh.hasSocket {
				sinks = append(sinks, sink{socket: true})
			}
		case r.Op == syntax.RdrIn, r.Op == syntax.RdrInOut:
			sh.addPath(name, Read, itself)
			if r.Op == syntax.RdrInOut {
				sh.addPath(name, Write, itself)
			}
			content, ok := sh.stored(name)
			if !ok {
				content = unknown + sh.secretsIn(name, itself)
			}
			input(content)
		default:
			sh.addPath(name, Write, itself)
			if fd == "" || fd == "1" {
				sinks = append(sinks, sink{name: name, add: r.Op == syntax.AppOut || r.Op == syntax.AppAll})
			}
		}
	}
	return sinks
}

// socket records the connection that Bash makes for /dev/tcp/host/port.
func (sh *shell) socket(name string) bool {
	for _, scheme := range []string{"tcp", "udp"} {
		if address, ok := strings.CutPrefix(name, "/dev/"+scheme+"/"); ok {
			host, port, _ := strings.Cut(address, "/")
			sh.addURL(host, URL{Scheme: scheme, Port: portNumber(port)})
			sh.hasSocket = sh.hasSocket || isElsewhere(host)
			return true
		}
	}
	return false
}

func (sh *shell) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	var body string
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		body = r.Hdoc.Lit() // a quoted delimiter turns expansion off
	} else {
		w := wordBuilder{shell: sh}
		w.quoted(r.Hdoc.Parts, "$`\\")
		body = w.current.String()
	}
	if r.Op == syntax.DashHdoc {
		return leadingTabs.ReplaceAllString(body, "")
	}
	return body
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)
