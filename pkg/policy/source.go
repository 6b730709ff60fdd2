package policy

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

//go:embed packs/*.yaml
var packs embed.FS

const builtinPrefix = "builtin:"

// A document is a policy file or a built-in pack.
type document struct {
	*yamlfile.File
	builtin bool
}

// readSources reads each file once, however many sources name it.
func readSources(sources []string) ([]document, error) {
	if len(sources) == 0 {
		return nil, errors.New("no policy is named; give a file, a folder or builtin:default")
	}
	var documents []document
	seen := map[string]bool{}
	for _, source := range sources {
		names, err := expand(source)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if absolute, _ := filepath.Abs(name); !seen[absolute] {
				seen[absolute] = true
				d, err := readDocument(name)
				if err != nil {
					return nil, err
				}
				documents = append(documents, d)
			}
		}
	}
	return documents, nil
}

func readDocument(name string) (document, error) {
	if pack, ok := strings.CutPrefix(name, builtinPrefix); ok {
		data, err := packs.ReadFile("packs/" + pack + ".yaml")
		return document{yamlfile.Parse(name, data), true}, err
	}
	file, err := yamlfile.Read(name)
	if err != nil {
		return document{}, fmt.Errorf("reading a policy: %w", err)
	}
	return document{File: file}, nil
}

// documentSeparator stands between the files in [Set.Text].
const documentSeparator = "\n---\n"

var (
	packHeading = regexp.MustCompile(`^# (builtin:\w+)\n`)
	// yamlContent matches a line that is no comment, directive or document marker.
	yamlContent = regexp.MustCompile(`(?m)^[ \t]*([^\s#%.-]|--- +[^\s#])`)
)

// splitText undoes [Set.Text]. A file may have a separator of its own, above or below
// its content, so the pieces without content are left out.
func splitText(text string) (documents []document) {
	for piece := range strings.SplitSeq(text, documentSeparator) {
		if heading := packHeading.FindStringSubmatch(piece); heading != nil {
			documents = append(documents, document{yamlfile.Parse(heading[1], []byte(piece[len(heading[0]):])), true})
		} else if yamlContent.MatchString(piece) {
			documents = append(documents, document{File: yamlfile.Parse("stored policy", []byte(piece))})
		}
	}
	return documents
}

// expand returns the files or packs that a source stands for.
func expand(source string) ([]string, error) {
	if pack, ok := strings.CutPrefix(strings.ToLower(source), builtinPrefix); ok {
		return expandBuiltin(pack)
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, fmt.Errorf("a policy must be a file, a folder or builtin:NAME: %w", err)
	}
	if !info.IsDir() {
		return []string{source}, nil
	}
	names, err := yamlfile.Under(source)
	names = slices.DeleteFunc(names, yamlfile.IsTest)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("the folder %s holds no policy; put a .yaml file in it", source)
	}
	return names, err
}

func expandBuiltin(pack string) (names []string, err error) {
	known := []string{"default"}
	files, _ := fs.Glob(packs, "packs/*.yaml") // the pattern is valid
	for _, name := range slices.DeleteFunc(files, yamlfile.IsTest) {
		known = append(known, strings.TrimSuffix(filepath.Base(name), ".yaml"))
	}
	if !slices.Contains(known, pack) {
		return nil, fmt.Errorf("there is no built-in pack %q; %s", pack, yamlfile.Suggest(pack, known))
	}
	if pack == "default" {
		return []string{builtinPrefix + "coding", builtinPrefix + "injection", builtinPrefix + "secrets"}, nil
	}
	return []string{builtinPrefix + pack}, nil
}

// PackTests returns the test files of the packs that "builtin:NAME" stands for,
// by the source of each pack.
func PackTests(source string) (map[string][]byte, error) {
	names, err := expandBuiltin(strings.TrimPrefix(strings.ToLower(source), builtinPrefix))
	tests := map[string][]byte{}
	for _, name := range names {
		if data, err := packs.ReadFile("packs/" + strings.TrimPrefix(name, builtinPrefix) + "_test.yaml"); err == nil {
			tests[name] = data
		}
	}
	return tests, err
}

// IsBuiltin reports whether a source names a built-in pack.
func IsBuiltin(source string) bool { return strings.HasPrefix(strings.ToLower(source), builtinPrefix) }
