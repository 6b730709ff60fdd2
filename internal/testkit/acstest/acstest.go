// Package acstest gives tests the published ACS schemas and vectors.
//
// They are not part of the repository. They are read from a folder named
// "shared" beside its root, and tests that need them skip without it.
package acstest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaBase starts the $id of every schema. It is a name, never fetched.
const schemaBase = "https://genai-security-project.github.io/agent-control-standard/schema/v0.1.0/"

// The folders are found at start-up, before a test can change directory.
var (
	root      = findRoot()
	sharedDir = filepath.Join(filepath.Dir(root), "shared")
	// An unrelated folder may have so common a name.
	_, errNoShared = os.Stat(filepath.Join(sharedDir, "acs"))
)

// findRoot returns the nearest folder that has a go.mod, or else the topmost.
func findRoot() string {
	dir, _ := os.Getwd() // without it nothing is found
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Shared returns the path of a file in the shared folder. It skips the test if
// that folder is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	if errNoShared != nil {
		t.Skipf("needs the ACS schemas and vectors in a folder named shared beside the repository: %v", errNoShared)
	}
	return filepath.Join(sharedDir, filepath.Join(elem...))
}

// Validate reports why doc is not valid under a published schema, such as
// "hooks/tool-call-request.json" or "handshake.json#/$defs/ServerHello".
// Formats are asserted. It skips as [Shared] does, and a schema that cannot be
// loaded ends the test, so that it never passes for a refusal of doc.
func Validate(t testing.TB, schema string, doc []byte) error {
	t.Helper()
	Shared(t)
	compiled, err := compile(schema)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
	if err != nil {
		return err
	}
	return compiled.Validate(instance)
}

// CheckAnswer fails the test unless answer is a valid response or a batch of
// them, and the manual lists the reason of each refusal. Without the shared folder
// it does nothing. It never stops the test, so any goroutine may call it.
func CheckAnswer(t testing.TB, answer []byte) {
	t.Helper()
	if errNoShared != nil {
		return
	}
	if err := checkAnswer(answer); err != nil {
		t.Errorf("invalid answer: %v\n%.2000s", err, answer)
	}
}

func checkAnswer(answer []byte) error {
	schema, err := compile("response-envelope.json")
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(answer))
	if err != nil {
		return err
	}
	batch, _ := instance.([]any)
	if len(batch) == 0 { // JSON-RPC has no empty batch
		batch = []any{instance}
	}
	for i, response := range batch {
		if err := cmp.Or(schema.Validate(response), checkReason(response)); err != nil {
			return fmt.Errorf("response %d: %w", i, err)
		}
	}
	return nil
}

var schemas sync.Map // name to *jsonschema.Schema

func compile(name string) (*jsonschema.Schema, error) {
	if schema, ok := schemas.Load(name); ok {
		return schema.(*jsonschema.Schema), nil
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseLoader(folderLoader{})
	schema, err := compiler.Compile(schemaBase + name)
	if err != nil {
		return nil, fmt.Errorf("loading the schema %s: %w", name, err)
	}
	schemas.Store(name, schema)
	return schema, nil
}

// A folderLoader resolves the $id of a schema to its file.
type folderLoader struct{}

func (folderLoader) Load(id string) (any, error) {
	name, ok := strings.CutPrefix(id, schemaBase)
	if !ok {
		return nil, errors.New("not an ACS schema")
	}
	data, err := os.ReadFile(filepath.Join(sharedDir, "acs", "schema", filepath.FromSlash(name)))
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}
