package secret

import (
	"net/netip"
	"regexp"
	"strings"
)

// maxDistance is how far from a password the rest of its connection string is sought, in bytes.
const maxDistance = 256

// connection adds the password of a connection string, if word leads to one. There its
// place makes it a password, however short it is.
func (s *scanner) connection(word Span) {
	switch name, next := s.of(word), s.text[word.End]; {
	case strings.HasPrefix(s.text[word.End:], "://"):
		s.urlPassword(name, word.End+len("://"))
	case strings.HasPrefix(s.text[word.End:], `:\/\/`): // as PHP writes JSON
		s.urlPassword(name, word.End+len(`:\/\/`))
	case next == ':' && s.at(word.Start-1) == ':' && (name == "thin" || name == "oci"):
		s.oraclePassword(word.End + 1)
	case next == '(' && s.at(word.Start-1) == '@' && (name == "tcp" || name == "unix"):
		s.goMySQLPassword(word)
	case (next == '=' || next == ' ') && isPasswordKey(name):
		s.keyedPassword(word)
	}
}

// window returns the text from i on, up to maxDistance bytes.
func (s *scanner) window(i int) string { return s.text[i:min(i+maxDistance, len(s.text))] }

// unbrokenText returns the text from i up to the next blank or quote, up to maxDistance bytes.
func (s *scanner) unbrokenText(i int) string {
	text := s.window(i)
	return text[:skip(text, 0, isUnbroken)]
}

func isUnbroken(c byte) bool { return c > ' ' && !isQuoting(c) }

// port matches what follows the colon in host:5432/path, and so is no password.
var port = regexp.MustCompile(`^\d*[/?#,;)]`)

// urlPassword reads scheme://user:password@host, whose authority starts at i.
func (s *scanner) urlPassword(scheme string, i int) {
	authority := s.text[i:skip(s.text, i, func(c byte) bool { return isUnbroken(c) && c != '/' })]
	colon, at := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon < 0 || authority[0] == '[' && at < 0 {
		return
	}
	if at < 0 && !strings.HasPrefix(scheme, "http") { // people forget to escape a slash
		authority = s.unbrokenText(i)
		at = strings.IndexByte(authority, '@')
	}
	if at < colon {
		return
	}
	password, host := Span{i + colon + 1, i + at}, authority[at+1:]
	if strings.HasPrefix(host, "sha256:") || strings.ContainsAny(authority[:colon], "?#") {
		return
	}
	if port.MatchString(s.of(password)) {
		s.add(password, Possible)
		return
	}
	s.addPassword(password, authority[:colon], host)
}

// oraclePassword reads the user/password@host that follows jdbc:oracle:thin: at i.
func (s *scanner) oraclePassword(i int) {
	login, host, hasHost := strings.Cut(s.unbrokenText(i), "@")
	if user, _, hasPassword := strings.Cut(login, "/"); hasHost && hasPassword {
		s.addPassword(Span{i + len(user) + 1, i + len(login)}, user, strings.TrimLeft(host, "/"))
	}
}

// goMySQLPassword reads user:password@tcp(host), in which network is the word "tcp".
func (s *scanner) goMySQLPassword(network Span) {
	at := network.Start - 1
	before := s.text[max(0, at-maxDistance):at]
	login := before[skipBack(before, len(before), isUnbroken):]
	if user, password, ok := strings.Cut(login, ":"); ok && !strings.HasPrefix(password, "//") {
		user = user[strings.LastIndexByte(user, '=')+1:]
		s.addPassword(Span{at - len(password), at}, user, s.unbrokenText(network.End+1))
	}
}

func isPasswordKey(name string) bool {
	return name[0]|0x20 == 'p' && (strings.EqualFold(name, "password") || strings.EqualFold(name, "pwd")) ||
		name == "sslpassword"
}

// keyedPassword reads password=value among other settings, as JDBC, ODBC and libpq write them.
func (s *scanner) keyedPassword(key Span) {
	equals := skip(s.text, key.End, isBlank)
	if s.at(equals) != '=' || s.at(equals+1) == '=' || strings.IndexByte(".$>", s.at(key.Start-1)) >= 0 {
		return
	}
	previous := skipBack(s.text, key.Start, isBlank)
	separator, start := s.at(previous-1), equals+1
	isSpaced := equals > key.End
	if isSpaced {
		start = skip(s.text, start, isBlank)
	}
	password := s.settingAt(start, separator)
	value := s.of(password)

	// Code sets variables and passes arguments in much the same way.
	isArgument := separator == '(' || separator == ',' && previous < key.Start || strings.HasSuffix(value, ",")
	inQuery := sqlKeywords[strings.ToUpper(s.text[skipBack(s.text, previous, isLetter):previous])]
	mayBeVariable := (isSpaced || separator == ',' || inQuery) && !strings.ContainsAny(value, "0123456789")
	isFolder := strings.EqualFold(s.of(key), "pwd") && strings.HasPrefix(value, "/")
	if isArgument || mayBeVariable || isFolder {
		return
	}
	before := s.text[max(0, key.Start-maxDistance):key.Start]
	after := s.window(password.End)
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	if user, host, ok := otherSettings(before, after); ok {
		s.addPassword(password, user, host)
	}
}

// sqlKeywords come before a column that is compared or set.
var sqlKeywords = setOf("WHERE AND OR SET")

// settingAt returns the value at i of a setting that follows separator, without its quotes.
func (s *scanner) settingAt(i int, separator byte) Span {
	text := s.text[:min(i+maxDistance, len(s.text))]
	if closer := strings.IndexByte(`{'"`, s.at(i)); closer >= 0 {
		length := strings.IndexByte(text[i+1:], `}'"`[closer])
		// The quote may as well end a string that code goes on to add to.
		if length <= 0 || strings.ContainsAny(text[i+1:i+2], ` +.,)'"`) || strings.Contains(text[i:i+length], "\n") {
			return Span{i, i}
		}
		if text[i] == '{' && variableForm.MatchString(text[i+1:i+1+length]) {
			return Span{i, i}
		}
		return Span{i + 1, i + 1 + length}
	}
	ends := ";<"
	switch separator {
	case '?', '&':
		ends = "&;<)"
	case ',':
		ends = ",;<)"
	}
	return Span{i, skip(text, i, func(c byte) bool { return isUnbroken(c) && strings.IndexByte(ends, c) < 0 })}
}

// variableForm matches what a template puts in braces, where ODBC puts an odd password.
var variableForm = regexp.MustCompile(`^(\d|[A-Za-z_.]*|[\w.]+[\[(].*|\{.*)$`)

// otherSettings reports whether the text around a password is a connection string, and
// for whom. It knows a key by its last word, as in "Data Source" and "User Id".
func otherSettings(before, after string) (user, host string, ok bool) {
	_, host, ok = strings.Cut(before[skipBack(before, len(before), isUnbroken):], "://")
	text := strings.ToLower(before + " " + after)
	for i := range len(text) {
		if text[i] != '=' {
			continue
		}
		end := skipBack(text, i, isBlank)
		switch text[skipBack(text, end, func(c byte) bool { return inWord[c] }):end] {
		case "host", "hostaddr", "hostname", "server", "servername", "source", "address", "addr":
			host, ok = firstValue(text[i+1:]), true
		case "user", "username", "uid", "id":
			user, ok = firstValue(text[i+1:]), true
		case "database", "databasename", "dbname", "catalog", "driver", "dsn", "provider", "sslmode", "ssl":
			ok = true
		}
	}
	return user, host, ok
}

func firstValue(text string) string {
	text = text[skip(text, 0, func(c byte) bool { return isBlank(c) || isQuoting(c) }):]
	return text[:skip(text, 0, isUnquoted)]
}

// addPassword adds what stands in the place of the password of user at host.
func (s *scanner) addPassword(span Span, user, host string) {
	password := s.of(span)
	isStock := strings.EqualFold(password, user) || stockPasswords[strings.ToLower(password)]
	switch {
	case password == "" || reference.MatchString(password):
	case looksRandom(password, false):
		s.add(span, Certain)
	case placeholder.MatchString(password), isStock && isLocal(host):
		s.add(span, Possible)
	case isLocal(host):
		s.add(span, Likely) // a command with the password of a test database must run
	default:
		s.add(span, Certain)
	}
}

var (
	// reference matches how shells, templates and code stand for a value that is elsewhere.
	reference = regexp.MustCompile(`^\$([A-Za-z_][\w:.]*|\d)$|[$#%]\{|\$\(|\{\{|^\{.*\}$|^[<\[(]|^&lt;` +
		`|^%([a-z]|\w{3,}%|[(\[]\w+[)\]][a-z])$|^\?$|^[:@][A-Za-z_]+$|^[A-Za-z_][\w.]*[(\[].*[)\]]$`)
	// placeholder matches what manuals write for a password, and what code calls one.
	placeholder = regexp.MustCompile(`^(?i:((my|your|the|some|db|user|proxy|example)[_-]?)*(pass|password|passwd|pwd|pw|p)([_-]?here)?` +
		`|[a-z_.]+[._](password|passwd|pass|pwd)|[a-z_]+\.(secret|token|pw)` +
		`|null|nil|none|undefined|true|false|token|x-oauth-basic|redacted|hidden|bar|[x*.…•]+)$` +
		`|^[A-Z_]*(PASS|PASSWORD|PWD|SECRET|TOKEN|KEY)_*$`)
	// stockPasswords are those that images and tutorials give to a database for tests.
	stockPasswords = setOf("postgres mysql root admin guest test testing secret example dev changeme mysecretpassword")
)

// isLocal reports whether an address, which may go on with a port or a path, is on the
// machine or in its containers. Those have names without a dot.
func isLocal(address string) bool {
	host := strings.TrimPrefix(strings.ToLower(address), "tcp:")
	if strings.HasPrefix(host, "[") {
		return strings.HasPrefix(host, "[::1]")
	}
	host = host[:skip(host, 0, func(c byte) bool { return inWord[c] || c == '.' })]
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return !strings.Contains(strings.Trim(host, "."), ".") ||
		strings.HasSuffix(host, ".localhost") || host == "host.docker.internal"
}
