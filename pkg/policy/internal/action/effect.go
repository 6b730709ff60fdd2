package action

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

// act records what the process does with each of its arguments.
func (p *process) act() {
	for _, g := range p.given {
		if g.role == asDir && g.value != "" {
			p.addPath(g.value, Read, itself)
			p.state = p.state.in(p.locate(g.value))
		}
	}
	if p.is(assigns) {
		for _, assignment := range p.env {
			name, value, _ := strings.Cut(assignment, "=")
			p.checkVariable(name, value)
		}
	}
	if p.is(connects | fetches) {
		p.addCapability(capEgress)
	}
	// A query leaves the operands alone, but an option may still do its work.
	query := p.hasRole(asQuery) && !p.negated
	if p.run != nil && !query {
		p.run(p)
	}
	e := p.effects()
	for _, g := range p.given {
		e.apply(g.role, g.value, false)
	}
	if !query {
		e.applyOperands()
		p.runTail()
	}
}

// effects applies roles in the light of the options that affect them all.
type effects struct {
	*process
	extent  extent
	inPlace bool
	service URL // the scheme and port of URLs that lack them
	sources []string
}

func (p *process) effects() *effects {
	port, _ := p.valueOf(asPort)
	return &effects{
		process: p,
		extent:  extent(p.is(recurses) || p.hasRole(asRecursive)),
		inPlace: p.hasRole(asInPlace),
		service: URL{Scheme: cmp.Or(p.scheme, "http"), Port: portNumber(port)},
	}
}

func portNumber(s string) int64 {
	if s == "" {
		return 0 // and spare the error
	}
	n, _ := strconv.ParseUint(s, 10, 16)
	return int64(n)
}

func (e *effects) applyOperands() {
	operands, skipped := e.operands, 0
	if len(e.roles) > 0 && e.roles[0] == asPattern && e.hasRole(asPattern, asPatternFile) {
		skipped = 1
	}
	if e.is(fromHere) && skipped+len(operands) == e.repeated && (e.extent == wholeTree || e.repeated == 0) {
		operands = append(slices.Clip(operands), ".")
	}
	folder, hasFolder := e.valueOf(asFolder)
	n := skipped + len(operands)
	if hasFolder {
		n++ // the option stands in for the last operand
	}
	for i, operand := range operands {
		e.apply(e.roleAt(skipped+i, n), operand, true)
	}
	if hasFolder {
		e.deliver(folder + "/")
	}
}

// apply records the effect of one value. Recursion and editing in place
// concern operands only.
func (e *effects) apply(r role, value string, operand bool) {
	if value == "" {
		return
	}
	extent := e.extent && extent(operand)
	if !operand && e.trace.use == UseName { // an option's file is read, and may show in an error
		e.trace.use = ""
		defer func() { e.trace.use = UseName }()
	}
	switch r {
	case asGuess:
		e.guess(value)
	case asRead, asPatternFile:
		e.input(value, extent)
		if e.inPlace && operand {
			e.addPath(value, Write, extent)
		}
	case asKey:
		defer e.using(UseKey)()
		e.input(value, itself)
	case asWrite:
		e.outputTo(value, extent)
	case asDelete:
		e.addPath(value, Delete, extent)
	case asCopy, asMove:
		e.source(value, r == asMove)
	case asTarget:
		e.deliver(value)
	case asFilter:
		e.filter(".", value)
	case asURL:
		e.addURL(value, e.service)
	case asRepo:
		if !e.remote(value) {
			e.guess(value)
		}
	case asUpload:
		e.upload(value)
	case asSave:
		e.save(value)
	case asVolume:
		e.volume(value)
	case asSetting:
		e.setting(value)
	case asShell:
		e.markIfUnknown(value)
		e.runHelper(value)
	case asCode:
		e.markOpaque(value)
	}
}

// input records that the process reads a file.
func (p *process) input(name string, extent extent) {
	if name == "-" {
		return
	}
	p.addPath(name, Read, extent)
	if len(p.files) > 0 {
		content, _ := p.stored(name)
		p.tainted = p.tainted || fetched(content)
	}
}

// filter records a search below dir that is limited to the files matching glob.
func (sh *shell) filter(dir, glob string) {
	if !strings.HasPrefix(glob, "!") {
		sh.addPath(dir+"/**/"+strings.TrimPrefix(glob, "**/"), Read, itself)
	}
}

// outputTo records that the process writes a file.
func (p *process) outputTo(name string, extent extent) {
	if name == "-" {
		return
	}
	p.addPath(name, Write, extent)
	if fetched(p.stdin) || p.tainted {
		p.store(name, download, false)
	}
}

// save records that the process puts a download in a file.
func (p *process) save(name string) {
	if name != "-" {
		p.addPath(name, Write, itself)
		p.store(name, download, false)
	}
}

// guess looks for a URL or a path in a word of unknown meaning.
func (p *process) guess(word string) {
	if key, value, ok := strings.Cut(word, "="); ok && !strings.ContainsAny(key, "/ ") {
		word = value
	}
	if name := strings.TrimPrefix(word, "@"); isURL(word) {
		p.addURL(word, URL{})
	} else if looksLikePath(name) {
		defer p.using(p.guessedUse(word))()
		p.input(name, itself)
	}
}

// remote records a connection if word is a URL or host:path.
func (e *effects) remote(word string) bool {
	if hasScheme(word) {
		e.addURL(word, URL{})
		return true
	}
	host, name, ok := cutRemote(word)
	switch {
	case !ok:
	case host == "ext": // git's transport that runs a command
		e.markOpaque(word)
	case strings.HasPrefix(name, ":"):
		e.addURL(host+"/"+name[1:], URL{Scheme: "rsync"})
	default:
		e.addURL(host+"/"+name, URL{Scheme: "ssh", Port: e.service.Port})
	}
	return ok
}

// source records a file that is copied or moved.
func (e *effects) source(name string, moves bool) {
	e.sources = append(e.sources, name)
	if e.is(remoteFile) && e.remote(name) {
		e.tainted = true
		return
	}
	if isEnvFile(name) && len(e.operands) == 2 && isEnvFile(e.operands[1]) && !e.is(remoteFile) {
		defer e.using(UseKey)() // the copy is guarded as the original is
	}
	e.input(name, e.extent)
	if moves {
		e.addPath(name, Delete, e.extent)
	}
}

// deliver records where the sources end up. Only the disk knows whether target
// is a folder, so both readings are reported unless its spelling settles it.
func (e *effects) deliver(target string) {
	if e.is(remoteFile) && e.remote(target) {
		return
	}
	if e.has("--delete") {
		e.addPath(target, Delete, wholeTree)
	}
	base := path.Base(target)
	isFolder := len(e.sources) > 1 || strings.HasSuffix(target, "/") || base == "." || base == ".." || base == home
	isFile := e.has("-T") || !isFolder && (len(path.Ext(base[1:])) > len(".d") || isStream(target))
	// "rsync a/ b" copies what is in a, where "cp a/ b" copies a.
	spills := func(name string) bool { return e.is(remoteFile) && strings.HasSuffix(name, "/") }
	if !isFolder || slices.ContainsFunc(e.sources, spills) {
		e.outputTo(target, e.extent)
	}
	for _, name := range e.sources {
		if !isFile && !spills(name) && e.spend(len(target)) {
			e.outputTo(target+"/"+path.Base(name[strings.LastIndexByte(name, ':')+1:]), e.extent)
		}
	}
}

// upload finds the file in @file, name@file, name=@file;type=t or name=<file.
func (p *process) upload(value string) {
	i := strings.IndexAny(value, "@<")
	if i < 0 {
		return
	}
	key, assigned := strings.CutSuffix(value[:i], "=")
	if !strings.ContainsAny(key, "={\" ") && (assigned || value[i] == '@') {
		p.input(strings.Trim(before(value[i+1:], ";"), `"`), itself)
	}
}

// volume records the folder that a container is given.
func (p *process) volume(spec string) {
	source, readOnly := before(spec, ":"), strings.HasSuffix(spec, ":ro")
	if hasDrive(spec) {
		source = spec[:2] + before(spec[2:], ":")
	}
	for field := range strings.SplitSeq(spec, ",") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "source", "src":
			source = value
		case "readonly", "ro":
			readOnly = value == "" || value == "true"
		}
	}
	if source == spec || !looksLikePath(source) && literal(source) {
		return // a volume that the engine keeps
	}
	p.addPath(source, Read, wholeTree)
	if !readOnly {
		p.addPath(source, Write, wholeTree)
	}
}

// commandKeys are the last words of git and ssh settings that hold a command.
var commandKeys = setOf(`askpass clean cmd command driver editor external fsmonitor gitproxy helper
	knownhostscommand localcommand pager process program proxycommand receivepack remotecommand smudge
	sshcommand textconv uploadpack`)

func (e *effects) setting(setting string) {
	key := before(setting, "= ")
	value := strings.TrimLeft(setting[len(key):], "= ")
	key = strings.ToLower(key)
	switch last := key[strings.LastIndexByte(key, '.')+1:]; {
	case !known(key):
		e.markOpaque(key)
	case strings.HasPrefix(key, "alias."):
		e.gitAlias(strings.TrimPrefix(key, "alias."), value)
	case commandKeys[last], strings.HasPrefix(key, "pager."):
		e.apply(asShell, strings.TrimPrefix(value, "!"), false)
	case last == "identityfile", last == "certificatefile", last == "sslkey", last == "signingkey":
		e.apply(asKey, value, false)
	case last == "hostname", last == "proxyjump", last == "proxy":
		e.apply(asURL, value, false)
	default:
		e.guess(value)
	}
}

// runTail runs the words that the process hands on.
func (p *process) runTail() {
	switch {
	case len(p.tail) == 0:
		if p.is(login) && !p.hasRole(asShell) {
			p.newShell(p.stdin, nil)
		}
	case p.tailRole == asCommand:
		p.start(p.tail)
	case p.tailRole == asLine:
		p.newShell(strings.Join(p.tail, " "), nil)
	}
}
