package action

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// remoteName returns the name under which a download is saved by default.
func remoteName(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	url = before(url, "?#")
	if !strings.Contains(url, "/") && known(url) || strings.HasSuffix(url, "/") {
		return "index.html"
	}
	return path.Base(url)
}

// saveIn records downloads under names, in the last of dirs if there is one.
func (p *process) saveIn(dirs, names []string) {
	for _, name := range names {
		if len(dirs) > 0 && name != "-" {
			name = dirs[len(dirs)-1] + "/" + name
		}
		if !p.spend(len(name)) {
			return
		}
		p.save(name)
	}
}

func remoteNames(urls []string) []string {
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = remoteName(url)
	}
	return names
}

func runCurl(p *process) {
	names := p.values("-o")
	if p.has("-O") {
		names = append(names, remoteNames(slices.Concat(p.operands, p.values("--url")))...)
	}
	p.saveIn(p.values("--output-dir"), names)

	if p.has("-K") {
		p.addURL(unknown, URL{}) // the file may name any URL
	}
	// These two send a request for one host to another.
	for _, route := range p.values("--connect-to") { // host:port:host:port
		if fields := strings.SplitN(route, ":", 3); len(fields) == 3 {
			p.addURL(fields[2], URL{Scheme: "tcp"})
		}
	}
	for _, route := range p.values("--resolve") { // host:port:address,address
		if fields := strings.SplitN(route, ":", 3); len(fields) == 3 {
			for address := range strings.SplitSeq(fields[2], ",") {
				p.addURL(address, URL{Scheme: "tcp", Port: portNumber(fields[1])})
			}
		}
	}
}

func runWget(p *process) {
	if !p.has("-O") && !p.has("--spider") {
		p.saveIn(p.values("-P"), remoteNames(p.operands))
	}
	if p.has("-i") {
		p.addURL(unknown, URL{})
	}
}

var httpMethods = setOf("GET HEAD POST PUT PATCH DELETE OPTIONS")

func runHTTPie(p *process) {
	if len(p.operands) > 1 && httpMethods[strings.ToUpper(p.operands[0])] {
		p.operands = p.operands[1:]
	}
	if len(p.operands) == 0 {
		return
	}
	if strings.HasPrefix(p.operands[0], ":") { // short for this machine
		p.operands[0] = "localhost" + p.operands[0]
	}
	if strings.HasSuffix(p.name, "s") && !hasScheme(p.operands[0]) {
		p.operands[0] = "https://" + p.operands[0]
	}
}

func runNetcat(p *process) {
	if p.has("-e") {
		p.markOpaque(download) // the peer talks to the program
	}
	switch {
	case len(p.operands) == 0, p.has("-l"):
	case p.has("-U"):
		p.addPath(p.operands[0], Write, itself)
	default:
		service := URL{Scheme: "tcp"}
		if p.has("-u") {
			service.Scheme = "udp"
		}
		for _, port := range p.operands[1:] {
			service.Port = portNumber(port)
			p.addURL(p.operands[0], service)
		}
		if len(p.operands) == 1 {
			p.addURL(p.operands[0], service)
		}
	}
}

func runSocat(p *process) {
	for _, address := range p.operands {
		kind, rest, _ := strings.Cut(before(address, ","), ":")
		switch kind = strings.TrimRight(before(strings.ToLower(kind), "-"), "46"); {
		case kind == "exec", kind == "system", kind == "shell":
			p.markOpaque(download)
			p.runHelper(rest)
		case strings.Contains(strings.ToLower(before(address, ":")), "-l"): // listens
		case kind == "tcp", kind == "udp":
			p.addURL(rest, URL{Scheme: kind})
		case kind == "openssl", kind == "ssl":
			p.addURL(rest, URL{Scheme: "tls"})
		default:
			p.guess(cmp.Or(rest, address))
		}
	}
}

// runSSH leaves out the login shell where ssh starts none.
func runSSH(p *process) {
	if p.has("-N") || p.has("-W") || len(p.operands) == 0 {
		p.stdin = ""
	}
}

func runRsync(p *process) {
	for _, shell := range p.values("-e") {
		p.markIfUnknown(shell)
		sub := p.shell
		sub.stdin = "" // it is given a command, so it starts no login shell
		sub.runHelper(shell)
	}
	if p.gives(flagGroup{spellings: []string{"-n", "--dry-run", "--list-only"}}, true) {
		e := p.effects()
		for _, name := range p.operands {
			e.remote(name) // it still connects
		}
		p.operands = nil
	}
	if p.has("--remove-source-files") && len(p.operands) > 0 {
		for _, name := range p.operands[:len(p.operands)-1] {
			p.addPath(name, Delete, wholeTree)
		}
	}
}

// runDig reports the names asked for, since a query carries its name to
// whoever runs the zone.
func runDig(p *process) {
	for _, name := range p.operands {
		if strings.Contains(name, ".") || !known(name) {
			p.addURL(strings.TrimPrefix(name, "@"), URL{Scheme: "dns", Port: 53})
		}
	}
}
