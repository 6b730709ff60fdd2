package yamlfile_test

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

const clean = "name: café\nitems:\n  - a\n  - 7\n"

func read(text string) (name string, items []string, err error) {
	f := yamlfile.Parse("f.yaml", []byte(text))
	fields := f.Root.Fields("name!", "items", "data-dir")
	name, items = fields["name"].Text(), fields["items"].Texts()
	return name, items, f.Err()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for variant, text := range map[string]string{
		"clean":           clean,
		"byte order mark": "\uFEFF" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16,
		"blank lines":     "\n\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		"no last newline": strings.TrimSpace(clean),
		"upper-case keys": "NAME: café\nItems: [a, 7]",
		"document marks":  "%YAML 1.2\n---\n# note\n" + clean + "...\n",
		"empty last doc":  clean + "---\n",
		"merge and alias": "<<: {name: other, items: &x [a, 7]}\nname: café\nitems: *x",
	} {
		if name, items, err := read(text); name != "café" || !reflect.DeepEqual(items, []string{"a", "7"}) || err != nil {
			t.Errorf("%s: %q, %q, %v", variant, name, items, err)
		}
	}
}

func TestMistakesNameTheirPlaceAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += strings.NewReplacer("N", string(i), "P", string(i-1)).Replace("aN: &aN [*aP, *aP, *aP, *aP, *aP, *aP, *aP, *aP]\n")
	}
	for text, want := range map[string]string{
		"name: a\nitmes: [b]":            `f.yaml:2:1: unknown key "itmes"; did you mean "items"?`,
		"name: a\ncolour: b":             "use one of name, items, data-dir",
		"items: [a]":                     `f.yaml:1:1: the key "name" is missing`,
		"name: a\nname: b":               "f.yaml:2:1: \"name\" appears twice",
		"name: a\nName: b":               "f.yaml:2:1: \"name\" appears twice",
		"name:\nitems: [a]":              "the value is missing",
		"name: [a]":                      "f.yaml:1:7: expected one value",
		"name: a\nitems: []":             "the list is empty",
		"name: a\nitems:\n\t- b":         "f.yaml:3:1: the line is indented with a tab",
		"name: a\nitems:\n\u00a0- b":     "f.yaml:3:1: the line is indented with U+00A0",
		"name: caf\xe9":                  "save the file as UTF-8",
		"name: “a”":                      "typographic quotes",
		"name: !a.b":                     "starts with ! is a tag",
		"name: ! a":                      "starts with ! is a tag",
		"name: a\nitems: [*.go]":         "starts with * is an alias",
		"name: a ? b : c":                "not valid YAML",
		"name: a\n---\nname: b":          "f.yaml:3:1: a second document",
		"just text":                      "expected keys with values",
		bomb:                             "aliases make this larger",
		strings.Repeat("# x\n", 1<<20+1): "larger than 4 MiB",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAtFindsACharacterOfAValue(t *testing.T) {
	for text, want := range map[string]string{
		`k: a && Xb`:                "f:1:9: x",
		`k: "a == \"s\" && Xb"`:     "f:1:19: x",
		"k: >-\n  a &&\n    b Xb\n": "f:3:7: x",
		"k: é &&\n  Xb":             "f:2:3: x",
	} {
		n := yamlfile.Parse("f", []byte(text)).Root.Fields("k")["k"]
		before, _, _ := strings.Cut(n.Text(), "X")
		if got := n.At(len([]rune(before))).Problem("x").Error(); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean + "x: &a {b: [1, 2.5, null, true]}\ny: *a\nz: |\n  text\n")
	f.Fuzz(func(t *testing.T, text string) {
		file := yamlfile.Parse("f", []byte(text))
		if file.Root.Any(); file.Err() != nil && file.Root != nil {
			t.Errorf("a tree beside the error %v", file.Err())
		}
	})
}
