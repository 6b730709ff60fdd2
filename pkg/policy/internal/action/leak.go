package action

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
)

// secretKinds holds the words of Command.Sends, by mark.
var secretKinds = map[string]string{environmentMark: "environment", fileMark: "file", tokenMark: "token"}

// A trace is what one process takes in and where it puts it.
type trace struct {
	use     Use      // of the paths that it is given now
	marks   string   // of the files that it reads
	written []string // the files that it writes
	hosts   []string // those that it reaches; "" if one is unknown
	sent    []string // the texts that it gives them
}

// These match base names in lower case. Files that builtin:coding lets nobody read need not.
var (
	secretFile = regexp.MustCompile(`^\.env([.*_-].*|rc)?$|^\.dev\.vars$|^id_(rsa|dsa|ecdsa|ed25519)|` +
		`\.(env|key|pem|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|ovpn|tfstate|tfvars)$|` +
		`^\.(npmrc|pypirc|netrc|pgpass|htpasswd)$|^(wp-config\.php|kubeconfig|\.\w+_history)$|` +
		`(^|[._-])(secrets?|credentials?|passwords?|service[_-]?account|private[_-]?key|adminsdk)` +
		`([._-].*\.(json|ya?ml|txt)|\.(json|ya?ml|toml|ini|txt|csv|xml|properties))?$`)
	tokenFile  = regexp.MustCompile(`(^|[._-])(token|api[_-]?key)(\.txt|\.json)?$`)
	publicFile = regexp.MustCompile(`(^|[._-])(example|sample|template|dist|defaults|schema|pub|public|pubkey)` +
		`([._-]|$)|` +
		`^\.env\.test$|(cert|certificate|chain|bundle|crt|csr|dhparams?|\bca)\.pem$`)
	packedEnding = regexp.MustCompile(`\.(gz|bz2|xz|zst|b64|bak|backup|old)$`)

	// secretFolders hold secrets wherever they are.
	secretFolders = setOf("secrets .secrets credentials keys")
)

// secretsIn returns the marks of what a file or a folder holds.
func (sh *shell) secretsIn(name string, extent extent) (marks string) {
	base := packedEnding.ReplaceAllString(strings.ToLower(path.Base(name)), "")
	switch {
	case len(base) > maxDirLen, publicFile.MatchString(base):
	case secretFile.MatchString(base), extent == wholeTree && secretFolders[base]:
		marks = fileMark
	case tokenFile.MatchString(base):
		marks = tokenMark
	}
	if len(sh.files) == 0 || !sh.spend(wordCost*len(sh.files)) {
		return marks
	}
	for _, p := range sh.locate(name) {
		for file, content := range sh.files {
			matches, _ := path.Match(p, file)
			isSame := matches || file == p || file == packedEnding.ReplaceAllString(p, "")
			if (isSame || extent == wholeTree && below(file, p)) && sh.spend(len(content)) {
				marks = marksIn(allMarks, marks, content)
			}
		}
	}
	return marks
}

// secretIn returns the mark of a variable that the line has not set.
func secretIn(variable string) string {
	if secret.MayBeName(variable) && !strings.HasSuffix(variable, "_TOKENS") || secretVariable.MatchString(variable) {
		return tokenMark
	}
	return ""
}

// secretVariable matches the names of secrets that have no word for one.
var secretVariable = regexp.MustCompile(`(^|_)((DATABASE|DB|POSTGRES|MYSQL|MONGO|MONGODB|REDIS)_UR[LI]|PAT)$|` +
	`^(STRIPE|OPENAI|ANTHROPIC|SSH|DEPLOY|GPG|SENDGRID)_KEY$`)

// tracePath notes that the process reads or writes a file, and returns the use of that.
func (sh *shell) tracePath(name string, access Access, extent extent) Use {
	switch t := sh.trace; {
	case t == nil:
	case t.use != "":
		return t.use
	case access == Read:
		t.marks = marksIn(allMarks, t.marks, sh.secretsIn(name, extent))
		if sh.exporting > 0 && isEnvFile(name) { // as in export $(cat .env)
			return UseKey
		}
	case access == Write:
		t.written = append(t.written, name)
	}
	return ""
}

// carried returns the marks of what the process prints or writes.
func (p *process) carried() string {
	marks := marksIn(allMarks, p.stdin, p.trace.marks, p.printedVariables())
	if p.is(echoes) {
		marks = marksIn(allMarks, marks, blur(p.args...))
	}
	switch {
	case p.is(summarises | connects | fetches | sends), p.isQuiet(), p.readsLogin():
		marks = ""
	case p.is(selects) && marksIn(secretMarks, marks) != "":
		marks = unmarked(marks, secretMarks) + tokenMark
	}
	if p.is(decodes) && !p.hasRole(asPlain) || p.hasRole(asDecode) {
		marks += decodedMark
	}
	if p.is(mayShowSecret) {
		marks += tokenMark
	}
	if slices.Contains(p.report.Effects, PrintsSecret) {
		marks += tokenMark + printedMark
	}
	return marks
}

// namesFilter matches the usual ways to print the names of variables without their values.
var namesFilter = regexp.MustCompile(`^(cut -d ?= -f ?1|cut -f ?1 -d ?=|awk -F ?= \{ ?print \$1 ?\}|` +
	`sed (-E )?s/=\.[*+]\$?/[^&\\/]*/g?|grep -[EP]?o[EP]? \^\[(A-Z|a-z|0-9|_|\^#?=#?)+\][*+]=?)( [^- ]\S*)*$`)

// isQuiet reports whether the process prints no value from what it reads.
func (p *process) isQuiet() bool {
	isFilter := p.name == "cut" || p.name == "sed" || p.name == "awk" || p.name == "grep"
	if isFilter && (!literal(p.stdin) && p.stdin != unknown || slices.ContainsFunc(p.operands, isEnvFile)) {
		line := p.name + " " + strings.Join(p.args, " ")
		if len(line) < maxDirLen && namesFilter.MatchString(line) {
			return true
		}
	}
	return p.hasRole(asQuiet)
}

// printedVariables returns the marks of the variables that the process lists.
func (p *process) printedVariables() (marks string) {
	switch p.name {
	case "printenv", "env", "export", "declare", "typeset":
		for _, name := range p.operands {
			if p.name == "printenv" || slices.Contains(p.flags, "-p") {
				marks += blur(p.state.lookup(name))
			}
		}
		if len(p.operands)+len(p.tail) == 0 && !p.has("-i") && !p.has("-f") {
			return environmentMark
		}
	case "jq", "awk", "gawk", "ps":
		if len(p.operands) > 0 && listsEnvironment.MatchString(p.name+" "+p.operands[0]) {
			return environmentMark
		}
	case "set":
		if len(p.args) == 0 {
			return environmentMark
		}
	}
	return marks
}

var listsEnvironment = regexp.MustCompile(`^jq (env|\$ENV)\b|^g?awk .*\bin ENVIRON|^ps [auxw]*e[auxw]*$`)

// followSecrets records where the secrets that the process has taken in end up.
func (p *process) followSecrets() {
	if len(p.trace.written) > 0 {
		if marks := p.carried(); marks != "" {
			for _, name := range p.trace.written {
				p.store(name, unknown+marks, true)
			}
		}
	}
	if p.is(sends) && (!p.is(remoteFile) || p.uploads()) {
		p.send(p.trace.marks)
		p.send(p.operands...)
		getsToken := slices.ContainsFunc(p.args, func(arg string) bool { return strings.Contains(arg, "grant_type") })
		for _, g := range p.given {
			switch {
			case g.role == asKey, p.is(remoteFile):
			case g.role == asLogin, g.role == asSetting, secret.IsName(g.name), getsToken:
				p.send(unmarked(g.value, tokenMark))
			default:
				p.send(g.value)
			}
			if g.name == "--variable" && strings.HasPrefix(g.value, "%") { // curl reads the environment
				p.send(p.state.lookup(show(before(g.value[1:], "=@"))))
			}
		}
		p.send(p.tail...)
		if !p.readsLogin() {
			p.send(p.stdin)
		}
	}
	if hosts := p.trace.hosts; len(hosts) == 0 || slices.ContainsFunc(hosts, isElsewhere) {
		for _, text := range p.trace.sent {
			p.report.addSent(withoutOwnToken(text, hosts))
		}
	}
}

// uploads reports whether a program that copies has a target on another machine.
func (p *process) uploads() bool {
	if len(p.operands) == 0 {
		return false
	}
	_, _, isRemote := cutRemote(p.operands[len(p.operands)-1])
	return isRemote
}

var (
	// loginText matches what only logs a request in: a header, or the user of a URL.
	loginText = regexp.MustCompile(`(?im)^\s*(header\s*=\s*")?` +
		`(auth\w*|apikey|cookie|\w+-[\w-]*(auth|token|key|secret|signature)[\w-]*):.*|` +
		`^\w+://[^/@]*@`)
	loginLabel = regexp.MustCompile(`^(auth|authorization|apikey|cookie)$|-(key|token|secret)$`)
)

// readsLogin reports whether the process, or the command that it hands on, logs in with its input.
func (p *process) readsLogin() bool {
	return !literal(p.stdin) && slices.ContainsFunc(p.args, func(arg string) bool {
		return strings.Contains(arg, "-stdin") || strings.Contains(arg, "--with-token")
	})
}

// send notes texts that the process gives to the hosts that it reaches.
func (p *process) send(texts ...string) {
	for _, text := range texts {
		if marksIn(secretMarks, text) != "" && p.spend(wordCost*len(text)) {
			text = loginText.ReplaceAllStringFunc(text, func(s string) string { return unmarked(s, tokenMark) })
			p.trace.sent = append(p.trace.sent, text)
		}
	}
}

// withoutLogin drops the mark of a token from a value that, by its label, logs a request in.
func withoutLogin(label, value string) string {
	if !literal(value) && loginLabel.MatchString(label) {
		return unmarked(value, tokenMark)
	}
	return value
}

// withoutOwnToken drops the mark of a variable that is named after the only site that gets it, as
// $TELEGRAM_BOT_TOKEN is after api.telegram.org.
func withoutOwnToken(text string, hosts []string) string {
	if len(hosts) != 1 || !strings.Contains(hosts[0], ".") {
		return text
	}
	labels := strings.Split(hosts[0], ".")
	site := strings.TrimSuffix(strings.TrimSuffix(labels[len(labels)-2], "apis"), "api")
	own := hole("$" + strings.ToUpper(site) + "_")
	parts := strings.Split(text, tokenMark)
	for i, part := range parts[:len(parts)-1] {
		name := part[max(0, strings.LastIndex(part, hole("$"))):]
		if !strings.HasPrefix(name, own) || len(site) <= len("api") || secret.MayBeName(site) {
			parts[i] += tokenMark
		}
	}
	return strings.Join(parts, "")
}

func (c *Command) addSent(text string) {
	for _, mark := range marksIn(secretMarks, text) {
		c.addSends(secretKinds[string(mark)])
	}
}

func (c *Command) addSends(kinds ...string) {
	for _, kind := range kinds {
		if !slices.Contains(c.Sends, kind) {
			c.Sends = append(c.Sends, kind)
		}
	}
}

// sendToSocket records that the last command prints text to one of Bash's sockets.
func (sh *shell) sendToSocket(text string) {
	if n := len(sh.commands); n > 0 {
		sh.commands[n-1].addSent(text)
	}
}

// reveal notes that text goes to the output of the whole call, where the agent reads it.
func (sh *shell) reveal(text string) {
	if n := len(sh.commands); n > 0 && strings.Contains(text, printedMark) {
		sh.commands[n-1].Reveals = true
	}
}

// traceHost notes that the process reaches the host at the start of address.
func (sh *shell) traceHost(address, host string) {
	if local, _ := splitPort(before(address, "/?#")); host == "" && isLoopback(local) {
		host = local // only the port is unknown
	}
	if sh.trace != nil && !slices.Contains(sh.trace.hosts[:min(few, len(sh.trace.hosts))], host) {
		sh.trace.hosts = append(sh.trace.hosts, host)
	}
}

func isElsewhere(host string) bool { return !isLoopback(host) }

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || addr.IsUnspecified() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// keyOptions name, in any program, a file that it uses to log in.
var keyOptions = setOf(`--key --key-file --keyfile --private-key --private-key-file --ssh-key --ssh-key-file
	--ssh-private-key --identity --identity-file --kubeconfig --env-file --envfile --from-env-file --dotenv --cert
	--credentials-file --tlskey --tls-key --ssl-key --client-key --password-file --vault-password-file`)

// guessedUse returns the use of a word of unknown meaning, by the option before it.
func (p *process) guessedUse(word string) Use {
	for i, arg := range p.args[:min(len(p.args), maxUnroll)] {
		option, value, attached := strings.Cut(arg, "=")
		if !attached && i+1 < len(p.args) {
			value = p.args[i+1]
		}
		if keyOptions[option] && value == word {
			return UseKey
		}
	}
	return ""
}

// using gives a use to the paths that are recorded until the result is called.
func (p *process) using(use Use) (end func()) {
	outer := p.trace.use
	if use != "" {
		p.trace.use = use
	}
	return func() { p.trace.use = outer }
}

// ownUse returns the use to which the program puts all its paths.
func (p *process) ownUse() Use {
	switch {
	case p.is(namesOnly), p.isQuiet():
		return UseName
	case p.is(usesKeys):
		return UseKey
	}
	return ""
}

// isEnvFile reports whether name is that of a file of variables, which is no example.
func isEnvFile(name string) bool {
	base := path.Base(name)
	return (base == ".env" || strings.HasPrefix(base, ".env.")) && !publicFile.MatchString(base)
}
