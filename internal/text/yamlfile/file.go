// Package yamlfile reads YAML that people write by hand. It takes a file in any
// form that an editor saves, and reports each mistake with its place.
//
// A reader walks the [Node] tree without checking errors, and asks [File.Err]
// at the end.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/guardian/guardian/internal/text/bom"
)

const (
	maxBytes = 4 << 20
	maxNodes = 1 << 20 // with aliases expanded
)

// An Error is a mistake at a place in a file.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// A File is one YAML document and the mistakes found in it so far.
type File struct {
	Name string
	Text string // as UTF-8, with no byte order mark and LF line ends
	Root *Node  // nil if the file is empty or is not YAML

	errs    []*Error
	anchors map[string]*Node
}

// Read reads and parses the file at path. The error is only about reading it.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data), nil
}

// Parse parses data. The name is for messages.
func Parse(name string, data []byte) *File {
	f := &File{Name: name, anchors: map[string]*Node{}}
	if len(data) > maxBytes {
		f.Errorf("the file is larger than %d MiB; split it", maxBytes>>20)
		return f
	}
	// A UTF-16 mark selects that encoding, whose decoder replaces what it cannot read.
	data, _, _ = transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	f.Text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(bom.Trim(data)))
	if f.checkCharacters() {
		f.parse()
	}
	return f
}

var oddSpaceAfterKey = regexp.MustCompile(`^[ -]*(-|[\w-]+:)[\x{A0}\x{2000}-\x{200A}\x{202F}\x{3000}]`)

// checkCharacters reports the first character that would mislead the parser, and returns false.
func (f *File) checkCharacters() bool {
	for i, line := range strings.Split(f.Text, "\n") {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeft(line, " "))
		switch {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			f.errorf(i+1, 1, "the text is not UTF-8; save the file as UTF-8")
		case first > unicode.MaxASCII && unicode.IsSpace(first):
			f.errorf(i+1, 1, "the line is indented with %U, a no-break or wide space; use plain spaces", first)
		case oddSpaceAfterKey.MatchString(line):
			f.errorf(i+1, 1, "a no-break or wide space follows the key or the dash; use a plain space")
		default:
			continue
		}
		return false
	}
	return true
}

func (f *File) parse() {
	defer func() {
		if recover() != nil {
			f.Errorf("the file is not valid YAML")
		}
	}()
	// The last newline makes the lexer finish its last token.
	tokens := lexer.Tokenize(strings.TrimSuffix(f.Text, "\n") + "\n")
	for _, t := range tokens {
		// A tag would silently swallow the "not" of an expression.
		if t.Type == token.TagType {
			f.errorf(t.Position.Line, t.Position.Column, "a value that starts with ! is a tag to YAML; put it in quotes")
			return
		}
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		place, message := &token.Position{Line: 1, Column: 1}, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			place, message = syntax.GetToken().Position, syntax.GetMessage()
		}
		f.errorf(place.Line, place.Column, "not valid YAML: %s; check the indentation, "+
			"and quote any value that holds \": \" or starts with a quote or a symbol", message)
		return
	}
	for _, doc := range parsed.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root := f.convert(doc.Body); f.Root == nil {
			f.Root = root
		} else {
			root.Errorf("a second document starts here; put it in a file of its own")
		}
	}
	if len(f.errs) > 0 {
		f.Root = nil
	}
}

func (f *File) convert(source ast.Node) *Node {
	start := source.GetToken()
	n := &Node{file: f, size: 1, line: start.Position.Line, column: start.Position.Column}
	switch source := source.(type) {
	case *ast.AnchorNode:
		n = f.convert(source.Value)
		f.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored := f.anchors[source.Value.GetToken().Value]; anchored != nil {
			return anchored
		}
		n.Errorf("a value that starts with * is an alias to YAML, and this one has no anchor; put it in quotes")
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range source.Values {
			n.add(f.convert(item))
		}
	case *ast.MappingNode:
		f.convertMapping(n, source)
	case *ast.LiteralNode:
		n.kind, n.text, n.value = scalar, source.Value.Value, source.Value.Value
		n.line, n.column = n.line+1, 1
	case *ast.NullNode:
	case ast.ScalarNode:
		n.kind, n.text, n.value = scalar, start.Value, source.GetValue()
		first, _ := utf8.DecodeRuneInString(n.text)
		if start.Type == token.StringType && strings.ContainsRune("“”‘’„", first) {
			n.Errorf("the value has typographic quotes; use plain ones")
		}
	default:
		n.Errorf("this kind of YAML is not supported here")
	}
	if n.size > maxNodes {
		n.Errorf("aliases make this larger than %d values", maxNodes)
		n.size = 1
	}
	return n
}

func (f *File) convertMapping(n *Node, source *ast.MappingNode) {
	n.kind = mapping
	seen := map[string]bool{}
	var merged []*Node
	for _, pair := range source.Values {
		key, value := f.convert(pair.Key), f.convert(pair.Value)
		switch {
		case pair.Key.IsMergeKey():
			merged = append(merged, value.List()...)
			continue
		case seen[key.text]:
			key.Errorf("%q appears twice; remove one", key.text)
		case len(seen) == 0:
			n.line, n.column = key.line, key.column
		}
		seen[key.text] = true
		n.add(key, value)
	}
	for _, other := range merged {
		for key, value := range other.Pairs() {
			if !seen[key.text] {
				seen[key.text] = true
				n.add(key, value)
			}
		}
	}
}

// Errorf adds an error about the file as a whole.
func (f *File) Errorf(format string, args ...any) { f.errorf(1, 1, format, args...) }

func (f *File) errorf(line, column int, format string, args ...any) {
	f.errs = append(f.errs, &Error{f.Name, line, column, fmt.Sprintf(format, args...)})
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)

// Err joins every mistake found so far, each an [*Error], in order of place.
func (f *File) Err() error {
	if len(f.errs) == 0 {
		return nil
	}
	// Tabs are harmless in some places, and elsewhere cause errors that mislead.
	if at := tabIndent.FindStringIndex(f.Text); at != nil && f.Root == nil {
		line := strings.Count(f.Text[:at[0]], "\n") + 1
		return &Error{f.Name, line, 1, "the line is indented with a tab, which YAML forbids; use spaces"}
	}
	slices.SortStableFunc(f.errs, func(a, b *Error) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	var errs []error
	for _, err := range slices.CompactFunc(slices.Clone(f.errs), func(a, b *Error) bool { return *a == *b }) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
