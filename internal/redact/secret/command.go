package secret

import (
	"regexp"
	"slices"
	"strings"
)

// A passwordOption is an option of a program whose value is or holds a password.
type passwordOption struct {
	flag     string
	attached bool   // the value must follow without a blank; the flag alone prompts for it
	after    string // the password follows one of these characters, as in user:password
}

// passwordOptions holds them by program. In the table, "-p!" is attached, and "-u=:" has
// its password after a colon. Options such as --password are known by their names.
var passwordOptions = func() map[string][]passwordOption {
	byProgram := map[string][]passwordOption{}
	for programs, options := range map[string]string{
		`mysql mysqldump mysqladmin mysqlimport mysqlshow mysqlcheck mysqlpump mysqlbinlog mysqlsh
			mariadb mariadb-dump mariadb-admin 7z 7za 7zz rar unrar`: "-p!",
		`mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell mycli
			sshpass twine useradd usermod login`: "-p", // docker login, az login and their like
		"curl":                 "-u=: -U=: --user=: --proxy-user=: -E=: --cert=: --pass --oauth2-bearer",
		"http https xh":        "-a=: --auth=:",
		"redis-cli valkey-cli": "-a --pass",
		"sqlcmd osql bcp zip unzip ipmitool mosquitto_pub mosquitto_sub":          "-P", //nolint:misspell // the program is spelt so
		"ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd security": "-w",
		"smbclient rpcclient":    "-U=% --user=%",
		"plink pscp psftp putty": "-pw",
		"skopeo podman buildah":  "--creds=: --src-creds=: --dest-creds=:",
		"lftp":                   "-u=,",
		"ssh-keygen":             "-N -P",
		"openssl":                "-k -pass=: -passin=: -passout=:",
		"keytool jarsigner":      "-storepass -keypass -srcstorepass -deststorepass",
	} {
		var parsed []passwordOption
		for option := range strings.FieldsSeq(options) {
			flag, after, _ := strings.Cut(option, "=")
			flag, attached := strings.CutSuffix(flag, "!")
			parsed = append(parsed, passwordOption{flag, attached, after})
		}
		for program := range strings.FieldsSeq(programs) {
			byProgram[program] = parsed
		}
	}
	return byProgram
}()

// wrappedPrograms have a -p of their own. They end the options of what comes before
// them, such as sshpass or a container that is named after its database.
var wrappedPrograms = setOf("ssh scp sftp rsync ssh-copy-id mkdir cp")

// programOf returns the name of the program that word would run.
func programOf(word string) string {
	return strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".exe")
}

// TakesPassword reports whether word names a program that takes a password in an option.
func TakesPassword(word string) bool {
	return len(word) <= maxName && passwordOptions[programOf(word)] != nil
}

// A Command finds the passwords among the words of one command. Its zero value is ready.
type Command struct {
	options []passwordOption // of the programs that have been named
	pending *passwordOption  // the one whose value is the next word
}

// Next takes the command's next word. It returns the offset in word at which a password
// starts, and whether there is one. The password runs to the end of the word.
func (c *Command) Next(word string) (start int, ok bool) {
	option := c.pending
	c.pending = nil
	if strings.HasPrefix(word, "-") {
		option, start = c.optionIn(word)
		if option != nil && start == len(word) && !option.attached {
			c.pending = option
		}
	}
	if option == nil {
		c.noteProgram(programOf(word))
		return 0, false
	}
	if option.after != "" {
		separator := strings.IndexAny(word[start:], option.after)
		if separator < 0 {
			return 0, false
		}
		start += separator + 1
	}
	password := strings.TrimLeft(word[start:], `\"'`)
	return start, password != "" && !reference.MatchString(strings.TrimRight(password, `\"'`)) &&
		password[0] != '`' && !otherUse.MatchString(word)
}

// otherUse matches what is no password in docker run --name mysql -p3306:3306, and in
// find /var/lib/mysql -print.
var otherUse = regexp.MustCompile(`^(-p)?[\d.]+(:\d+)+$|^-(print[0f]?|path|prune|perm)$`)

func (c *Command) noteProgram(name string) {
	if wrappedPrograms[name] {
		c.options = nil
	}
	for _, option := range passwordOptions[name] {
		if !slices.Contains(c.options, option) {
			c.options = append(c.options, option)
		}
	}
}

// optionIn returns the password option that word gives, if any, and where its value starts.
func (c *Command) optionIn(word string) (*passwordOption, int) {
	for _, option := range c.options {
		rest, isPrefix := strings.CutPrefix(word, option.flag)
		isShort := len(option.flag) == 2
		switch {
		case isPrefix && strings.HasPrefix(rest, "="):
			return &option, len(option.flag) + 1
		case isPrefix && (isShort || rest == ""):
			return &option, len(option.flag)
		case isShort && option.after != "" && word[len(word)-1] == option.flag[1] &&
			skip(word, 1, isLetter) == len(word):
			return &option, len(word) // it ends a group, as in curl -sSu
		}
	}
	return nil, 0
}

// command adds the passwords of the command that word starts, if it takes any.
func (s *scanner) command(word Span) {
	name, rest := s.of(word), strings.TrimPrefix(s.text[word.End:], ".exe")
	if word.Start < s.commandEnd || rest == "" || !isBlank(rest[0]) && !isQuoting(rest[0]) {
		return
	}
	if name == "echo" || name == "printf" {
		s.pipedPassword(word.End)
	}
	if passwordOptions[name] == nil {
		return
	}
	var command Command
	command.Next(name)
	for i := len(s.text) - len(rest); ; {
		argument := s.shellWord(i)
		i, s.commandEnd = argument.End, argument.End
		if argument.End == argument.Start {
			return
		}
		text := s.of(argument)
		bare, quote := strings.TrimLeft(text, `\"'`), strings.IndexAny(text, `"'`)
		if start, ok := command.Next(strings.TrimRight(bare, `\"'`)); ok {
			s.add(s.unquoted(Span{argument.End - len(bare) + start, argument.End}), Possible)
		} else if quote >= 0 && strings.Contains(text, " ") {
			s.nested(s.unquoted(Span{argument.Start + quote, argument.End}))
		}
	}
}

// nested adds the passwords of a command that is quoted in another, as ssh and sh -c take it.
func (s *scanner) nested(script Span) {
	if s.depth == maxNesting {
		return
	}
	inner := scanner{text: s.text[:script.End], least: s.least, spans: s.spans, depth: s.depth + 1}
	for word := range words(s.of(script)) {
		inner.command(Span{script.Start + word.Start, script.Start + word.End})
	}
	s.spans = inner.spans
}

// maxNesting is how many quotations deep commands are read.
const maxNesting = 3

// unquoted returns span without the quotes at its ends.
func (s *scanner) unquoted(span Span) Span {
	start := skip(s.text[:span.End], span.Start, isQuoting)
	return Span{start, max(start, skipBack(s.text, span.End, isQuoting))}
}

// shellWord returns the next word of a command from i on, with its quotes. It is empty at
// the command's end. The words may also be a list in code: "mysql", "-u", "root".
func (s *scanner) shellWord(i int) Span {
	text := s.text
	if closed := skip(text, i, isQuoting); s.at(closed) == ',' {
		i = closed + 1
	}
	for i = skip(text, i, isBlank); s.at(i) == '\\' && (s.at(i+1) == '\n' || s.at(i+1) == '\r'); {
		i = skip(text, i+1, func(c byte) bool { return c <= ' ' })
	}
	end := i
	for end < len(text) && text[end] > ' ' && strings.IndexByte(";|&", text[end]) < 0 {
		quote := text[end : end+1]
		if text[end] == '\\' {
			quote = text[end:min(end+2, len(text))]
		}
		after := end + len(quote)
		if !strings.ContainsAny(quote, `"'`) {
			end = after
			continue
		}
		// A quote that opens nothing closes the string in which the command stands.
		length := strings.Index(text[after:], quote)
		if length < 0 || end > i && (s.at(after) <= ' ' || strings.IndexByte(",;)]}", s.at(after)) >= 0) {
			break
		}
		end = after + length + len(quote)
		if strings.IndexByte(",)]", s.at(end)) >= 0 {
			break
		}
	}
	return Span{i, end}
}

// readsPassword matches a pipe to a program that reads a password from it.
var readsPassword = regexp.MustCompile(`^\s*\|\s*(sudo\s+(-\w+\s+)*-\w*S\b|(sudo\s+)?chpasswd|[^|;&\n]*--(password-stdin|with-token))`)

// pipedPassword adds what echo prints from i on, if it is piped to such a program.
func (s *scanner) pipedPassword(i int) {
	line := scanner{text: s.text[:min(i+maxDistance, len(s.text))]}
	var last Span
	for word := line.shellWord(i); word.End > word.Start; word = line.shellWord(word.End) {
		last = word
	}
	if password := s.unquoted(last); isLiteral(s.of(password)) && readsPassword.MatchString(line.text[last.End:]) {
		s.add(password, Possible)
	}
}

// passwordPlaces match from a word to a password that no option announces. The
// password is the one group that takes part in a match.
var passwordPlaces = func() map[string]*regexp.Regexp {
	const (
		word  = `(?:'([^'\n]+)'|"([^"\n]+)"|([^\s'";|&]+))`
		words = `(?: +[^\s;|&]+)*? +`
	)
	inSQL := regexp.MustCompile(`\A(?i: +(?:with +\w+ +)?by)? +\\?'([^'\\\s][^'\\\n]*)\\?'`)
	return map[string]*regexp.Regexp{
		"sudo":       regexp.MustCompile(`\A(?: +-\w+)* +-\w*S` + words + `<<< *` + word),
		"htpasswd":   regexp.MustCompile(`\A(?: +-\w+)* +-\w*b\w*` + words + word + ` *(?:$|[\n;|&>])`),
		"mysqladmin": regexp.MustCompile(`\A` + words + `password +` + word),
		"aws":        regexp.MustCompile(`\A +configure +set +\S*(?:secret_access_key|session_token) +` + word),
		"sqlplus":    regexp.MustCompile(`\A(?: +-\w+)* +["']?\w+/([^\s@"']+)`),
		"curl":       regexp.MustCompile(`\A` + words + `(?:-x|--proxy) *["']?[^\s:/]+:([^\s/]+)@`),
		"IDENTIFIED": inSQL, "identified": inSQL, "PASSWORD": inSQL, "password": inSQL,
	}
}()

// placedPassword adds the password that one of passwordPlaces finds after word.
func (s *scanner) placedPassword(word Span) {
	if s.at(word.End) != ' ' {
		return
	}
	place := passwordPlaces[s.of(word)]
	if place == nil {
		return
	}
	// Stopping at the word's next use keeps the work linear.
	window, _, _ := strings.Cut(s.window(word.End), " "+s.of(word)+" ")
	match := place.FindStringSubmatchIndex(window)
	for i := 2; i < len(match); i += 2 {
		password := Span{word.End + match[i], word.End + match[i+1]}
		if match[i] >= 0 && !reference.MatchString(s.of(password)) {
			s.add(password, Possible)
		}
	}
}
