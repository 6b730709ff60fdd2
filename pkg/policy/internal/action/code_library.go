package action

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A codeCall is one call of a function in another language.
type codeCall struct {
	*codeReader
	callee   operand  // its text is that of the object whose method it is
	values   []string // the arguments without a label
	labelled []string
}

// library says what the functions of the languages' standard libraries do, and returns their
// value. A key lists the ends of dotted names. One that starts with "^" is a whole name.
func library() map[string]func(codeCall) string {
	return map[string]func(codeCall) string{
		`rmtree remove_tree rm_rf rm_r rmtree! remove_dir remove_entry remove_entry_secure rimraf
			rimrafSync rimraf.sync removeSync emptyDir emptyDirSync send2trash`: codeCall.deleteTree,
		`os.remove ^remove Deno.remove unlink unlinkSync rmdir rmdirSync removedirs rm rmSync rm_f
			File.delete Dir.delete file.remove`: codeCall.delete,
		"os.rename os.replace shutil.move renameSync fs.rename FileUtils.mv File.rename ^rename": codeCall.move,
		`shutil.copy shutil.copy2 copyfile copytree copyFile copyFileSync cpSync FileUtils.cp
			FileUtils.cp_r ^copy`: codeCall.copy,
		"^open io.open codecs.open File.open fopen openSync": codeCall.open,
		`read_text read_bytes readFile readFileSync createReadStream readTextFile readTextFileSync
			Bun.file File.read File.binread File.readlines IO.read file_get_contents readfile
			readLines`: codeCall.readFile,
		`write_text write_bytes writeFile writeFileSync appendFile appendFileSync createWriteStream
			writeTextFile File.write file_put_contents os.truncate truncateSync`: codeCall.writeFile,

		`system popen getoutput getstatusoutput subprocess.run subprocess.call sp.run ^run check_call
			check_output Popen execSync execFile execFileSync ^spawn spawnSync child_process.spawn
			child_process.exec Bun.spawn shell_exec passthru proc_open os.execute capture2 capture3
			^exec Kernel.exec pty.spawn ^script`: codeCall.runProgram,
		`^eval builtins.exec builtins.eval global.eval globalThis.eval Kernel.eval instance_eval
			class_eval ^Function runInThisContext runInNewContext runInContext vm.Script loadstring
			Code.eval_string`: codeCall.evaluate,
		`b64decode urlsafe_b64decode standard_b64decode b32decode b16decode b85decode a85decode
			decodebytes fromhex unhexlify a2b_base64 codecs.decode decompress marshal.loads atob
			Buffer.from gunzipSync inflateSync decode_base64 decode64 strict_decode64
			urlsafe_decode64 base64_decode gzinflate gzuncompress gzdecode str_rot13 hex2bin strrev
			^pack unpack unpack1 ^chr fromCharCode`: codeCall.decode,
		`urlopen urlretrieve request.Request ^Request requests.get requests.post requests.put
			requests.patch requests.request requests.Session httpx.get httpx.post httpx.put
			httpx.Client PoolManager HTTPConnection HTTPSConnection socket.socket create_connection
			gethostbyname getaddrinfo SMTP SMTP_SSL FTP ^fetch axios axios.get axios.post axios.put
			http.get https.get http.request https.request net.connect tls.connect createConnection
			dns.lookup dns.resolve HTTP.get HTTP.get_response HTTP.post HTTP.post_form HTTP.start
			HTTP.new URI.open TCPSocket.new TCPSocket.open UserAgent.new Tiny.new INET.new new.post new.get ^get
			getstore fsockopen curl_init curl_setopt curl_exec`: codeCall.connect,

		"getenv environ.get env.get ENV.fetch":                           codeCall.getenv,
		"homedir Path.home Dir.home":                                     func(codeCall) string { return home },
		"getcwd process.cwd Path.cwd Dir.pwd":                            func(c codeCall) string { return c.pwd() },
		"Path PosixPath Pathname Pathname.new path.join File.join .join": codeCall.join,
		"path.resolve joinpath ^join glob rglob globSync":                codeCall.join,
		"iterdir": func(c codeCall) string { return c.subject() + "/*" },
		"os.chdir process.chdir Dir.chdir ^chdir":         codeCall.chdir,
		"execv execve execvp execvpe":                     codeCall.replaceProcess,
		"mkdtemp mkdtempSync mktmpdir TemporaryDirectory": func(codeCall) string { return "/tmp/tmp.XXXXXXXXXX" },
		"gettempdir tmpdir":                               func(codeCall) string { return "/tmp" },
		"dup2":                                            codeCall.redirect,
		"array_map":                                       codeCall.arrayMap,
		"format":                                          codeCall.format,
		"split":                                           codeCall.split,
		"expanduser expand_path abspath realpath resolve absolute":      codeCall.subject,
		"^str ^String ^URI URI.parse ^URL normpath ^list ^sorted strip": codeCall.subject,
	}
}

var (
	functions     map[string]func(codeCall) string
	functionsOnce sync.Once
)

// function returns what the function with a dotted name does, or nil.
func (r *codeReader) function(name string) func(codeCall) string {
	functionsOnce.Do(func() {
		for names, f := range library() {
			for name := range strings.FieldsSeq(names) {
				put(&functions, name, f)
			}
		}
	})
	if f := functions["^"+name]; f != nil {
		return f
	}
	for more := true; more; _, name, more = strings.Cut(name, ".") {
		if f := functions[name]; f != nil {
			return f
		}
	}
	return nil
}

// invoke records what a call does, and returns its value.
func (r *codeReader) invoke(callee operand, values, labelled []string) operand {
	c := codeCall{r, callee, values, labelled}
	method := callee.name[strings.LastIndexByte(callee.name, '.')+1:]
	f := r.function(callee.name)
	switch {
	case method == "require" || method == "__import__" || method == "import_module" || callee.name == "import":
		return operand{strings.TrimPrefix(c.load(), "node:"), unknown}
	case f != nil:
		return operand{text: f(c)}
	case method == "open":
		return operand{text: c.open()}
	case fetched(callee.text) && sendingMethods[method]:
		return operand{text: c.connect()}
	case printers[method]:
		r.trace.marks = blur(r.trace.marks, c.all())
		r.tainted = r.tainted || fetched(c.all())
	}
	if slices.Contains(values, evalMention) {
		r.runsUnknown = true
	}
	return operand{"()", c.all()}
}

var (
	// sendingMethods send their arguments if their object is a connection.
	sendingMethods = setOf(`connect connect_ex send sendall sendto write end puts print request get post put
		post_form sendmail send_message storbinary`)
	printers         = setOf("print pprint log write puts echo dump printf")
	environmentNames = setOf(`os.environ environ process.env Bun.env Deno.env ENV $ENV %ENV $_ENV $_SERVER`)
	inputNames       = setOf("sys.stdin stdin process.stdin STDIN $stdin ARGF input")
	// evalMention is the value of eval where it is handed to another function.
	evalMention = hole("eval")
)

// named returns what a dotted name stands for. Text is the value of its object.
func (r *codeReader) named(name, text string) operand {
	switch {
	case environmentNames[name]:
		text = unknown + environmentMark
	case inputNames[name]:
		text = blur(r.stdin)
	case name == "chr":
		text = unknown + decodedMark
	case name == "Dir.home":
		text = home
	case name == "true", name == "True", name == "TRUE":
		text = hole("true")
	}
	return operand{name, text}
}

// mention returns the value of a name that is not called with arguments.
func (r *codeReader) mention(value operand) operand {
	switch {
	case value.name == "eval" && !r.next.is("{"):
		ends := r.next.kind == codeEnd || r.next.is(";") || r.next.is("}")
		r.runsUnknown = r.runsUnknown || r.lang == perl && ends // it takes the current line
		return operand{text: evalMention}
	case r.lang.commands && strings.Contains(value.name, ".") && r.function(value.name) != nil:
		return r.invoke(value, nil, nil)
	case strings.HasSuffix(value.name, ".parent"):
		return operand{text: value.text + "/.."}
	case strings.Contains(value.name, ".") && value.text != home:
		return operand{value.name, blur(value.text)}
	}
	return value
}

// variable returns the value of a variable in the environment of the process.
func (r *codeReader) variable(name string) string {
	if name == "USERPROFILE" {
		return home
	}
	for _, assignment := range slices.Backward(r.env) {
		if value, ok := strings.CutPrefix(assignment, name+"="); ok {
			return value
		}
	}
	if !literal(name) || strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		return unknown
	}
	return r.state.lookup(name)
}

// runLine interprets a line that the code gives to a shell, and returns what that prints.
func (r *codeReader) runLine(line string) string {
	return r.runIf(before(strings.TrimSpace(line), " "), func(sh *shell) { sh.script(line) })
}

// runIf calls run with a new shell if the name of the program to run is known. Ordinary scripts
// compute such names all the time, so an unknown one counts only if it is fetched or decoded.
func (r *codeReader) runIf(program string, run func(*shell)) string {
	if !known(program) {
		r.markSource(program)
		return unknown
	}
	if !r.spend(stepCost*(1+len(r.env)) + len(r.stdin)) {
		return unknown
	}
	sh := shell{analysis: r.analysis, state: r.state.child(r.env), stdin: blur(r.stdin)}
	out := blur(sh.capture(func() { run(&sh) }))
	r.obtained = blur(r.obtained, out)
	return out
}

// all returns a hole for what is derived from the object and the arguments.
func (c codeCall) all() string { return blur(c.callee.text, blur(c.values...), blur(c.labelled...)) }

// subject returns the path that the call concerns: its object if that is one, as in
// Path("a").unlink(), or else its first argument.
func (c codeCall) subject() string {
	for _, argument := range c.labelled {
		if name, ok := strings.CutPrefix(argument, "path="); ok {
			return name
		}
	}
	if !isBlur(c.callee.text) || len(c.values) == 0 {
		return c.callee.text
	}
	return c.values[0]
}

func (c codeCall) argument(i int) string {
	if i < len(c.values) {
		return c.values[i]
	}
	return unknown
}

// touch records an access to each of a list of paths. It leaves out those that are computed.
func (c codeCall) touch(list string, access Access, extent extent) string {
	for _, name := range elements(list) {
		if known(name) && !strings.Contains(name, "\n") {
			c.addPath(name, access, extent)
		}
	}
	return unknown
}

func (c codeCall) deleteTree() string { return c.touch(c.subject(), Delete, wholeTree) }

func (c codeCall) delete() string {
	options := strings.Join(slices.Concat(c.labelled, c.values[min(1, len(c.values)):]), " ")
	return c.touch(c.subject(), Delete, extent(strings.Contains(options, "recursive="+hole("true"))))
}

func (c codeCall) move() string {
	c.touch(c.argument(0), Delete, wholeTree)
	return c.copy()
}

func (c codeCall) copy() string {
	c.touch(c.argument(0), Read, itself)
	return c.touch(c.argument(1), Write, itself)
}

var writeMode = regexp.MustCompile(`^(mode=)?([wax][bt+]*|r[bt]?\+b?|>>?)$`)

func (c codeCall) open() string {
	name := c.subject()
	if c.lang == perl && len(c.values) > 1 { // open(HANDLE, MODE, NAME), or with the last two in one
		name = strings.TrimLeft(c.values[len(c.values)-1], "<> ")
	}
	writes := slices.ContainsFunc(slices.Concat(c.values, c.labelled), func(value string) bool {
		return value != name && writeMode.MatchString(value) || strings.HasPrefix(value, ">")
	})
	if writes {
		return c.touch(name, Write, itself)
	}
	return c.contentOf(name)
}

func (c codeCall) readFile() string { return c.contentOf(c.subject()) }

// contentOf records that the call reads a file or a URL, and returns a hole for what it holds.
func (c codeCall) contentOf(name string) string {
	if hasScheme(name) && !strings.HasPrefix(name, "php:") {
		return c.connect()
	}
	if !known(name) || strings.HasPrefix(name, "php:") {
		return blur(c.stdin) // it may be a descriptor
	}
	c.touch(name, Read, itself)
	content, _ := c.stored(name)
	content = blur(content, c.secretsIn(name, itself))
	c.obtained = blur(c.obtained, content)
	return content
}

func (c codeCall) writeFile() string { return c.touch(c.subject(), Write, itself) }

func (c codeCall) runProgram() string {
	if c.callee.name == "exec" && c.lang.execRuns {
		return c.evaluate()
	}
	isOwn := c.callee.name == "run" || c.callee.name == "script" // scripts define these too
	if len(c.values) == 0 || isOwn && isBlur(c.values[0]) {
		return unknown
	}
	if isOwn { // so text that does not parse is no sign of hidden commands
		defer func(was bool) { c.incomplete = was || c.truncated }(c.incomplete)
	}
	argv := elements(c.values[0])
	// A program's arguments may follow its name, in a list or one by one.
	if len(argv) == 1 && len(c.values) > 1 && !strings.Contains(argv[0], " ") {
		for _, value := range c.values[1:] {
			if !strings.HasPrefix(value, unknown) {
				argv = append(argv, elements(value)...)
			}
		}
	}
	outer := c.state
	defer func() { c.state = outer }()
	for _, option := range slices.Concat(c.labelled, c.values[1:]) {
		if _, dir, ok := strings.Cut(option, "cwd="); ok {
			c.state = outer.in(c.locate(before(dir, " ")))
		}
	}
	if len(argv) < 2 {
		return c.runLine(strings.Join(argv, ""))
	}
	return c.runIf(argv[0], func(sh *shell) { sh.exec(argv, nil) })
}

func (c codeCall) evaluate() string {
	code := cmp.Or(c.argument(0), unknown)
	if len(c.values) == 0 {
		code = blur(c.callee.text, blur(c.labelled...))
	}
	c.runsUnknown = c.runsUnknown || !known(code)
	return blur(c.read(code))
}

func (c codeCall) decode() string {
	c.obtained = blur(c.obtained, decodedMark)
	return blur(c.all(), decodedMark)
}

// connect records a call that sends its arguments, and returns what comes back.
func (c codeCall) connect() string {
	texts := slices.Concat(c.values, c.labelled)
	for _, text := range texts {
		for _, word := range elements(text) {
			if isURL(word) {
				c.addURL(word, URL{})
			} else if isLoopback(word) || strings.Contains(word, "=localhost") {
				c.trace.hosts = append(c.trace.hosts, "localhost")
			}
		}
	}
	c.send(texts...)
	c.obtained = blur(c.obtained, download)
	return download
}

// load returns the name of the module that the call loads.
func (c codeCall) load() string {
	name := c.argument(0)
	if isURL(name) {
		c.markSource(download)
	}
	return name[:min(len(name), maxCodeName)]
}

func (c codeCall) getenv() string {
	if len(c.values) == 0 {
		return unknown + environmentMark
	}
	return c.variable(c.values[0])
}

func (c codeCall) join() string {
	parts := c.values
	if !isBlur(c.callee.text) {
		parts = slices.Concat([]string{c.callee.text}, parts)
	}
	switch {
	case !strings.HasSuffix(c.callee.name, "join"):
	case strings.HasPrefix(c.callee.name, "."), strings.Contains(strings.Join(parts, ""), nextElement):
		return c.all() // it joins the elements of a list
	case c.lang != python:
		return strings.Join(parts, "/")
	}
	return joinPath(parts...)
}

func (c codeCall) replaceProcess() string {
	c.values = c.values[min(1, len(c.values)):]
	return c.runProgram()
}

// redirect follows a connection that becomes the standard input.
func (c codeCall) redirect() string {
	c.stdin = blur(c.stdin, c.all())
	return unknown
}

func (c codeCall) arrayMap() string {
	if len(c.values) < 2 {
		return c.all()
	}
	return c.invoke(operand{c.values[0][:min(len(c.values[0]), maxCodeName)], unknown}, c.values[1:], nil).text
}

func (c codeCall) chdir() string {
	c.state = c.state.in(c.locate(c.argument(0)))
	return unknown
}

func (c codeCall) format() string { return c.fill(c.callee.text, "{}", c.values) }

// split follows a line that is split into words.
func (c codeCall) split() string {
	if c.callee.name == "shlex.split" || len(c.values) == 0 && known(c.callee.text) {
		return array(strings.Fields(c.subject()))
	}
	return c.all()
}
