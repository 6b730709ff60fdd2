// Package published reads the sets of ACS cases that others have published.
//
// It tells what a file is, and what a scenario means, from their content. An id
// only names a result.
package published

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/conformance/internal/drive"
)

// A Test is a case with the way to run it.
type Test struct {
	Set string
	*drive.Case
	// Run returns an error as [drive.Target.Run] does.
	Run func(context.Context, *drive.Target) (Remark, error)
}

// A Remark qualifies an outcome. Most have the zero Remark.
type Remark struct {
	Caveat string // one of those below, or ""
	Text   string
}

// The reasons for which a pass is counted apart.
const (
	OtherAnswer = "other_answer"
	NoGuardian  = "no_guardian"
)

// Read returns the tests in a file, or anywhere below a folder, set by set. It
// passes over files of other kinds.
func Read(root string) (tests []Test, err error) {
	if root, err = filepath.Abs(root); err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	files := 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if files++; filepath.Ext(path) != ".json" {
			return nil
		}
		found, err := readFile(path)
		if tests = append(tests, found...); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case files == 0:
		return nil, fmt.Errorf("%s is empty; name a folder of wire cases or scenarios", root)
	case tests == nil:
		about := &drive.Case{ID: "files", Title: "files that are neither wire cases nor scenarios", Level: drive.May}
		return []Test{{filepath.Base(root), about, func(context.Context, *drive.Target) (Remark, error) {
			return Remark{}, drive.NotApplicable("they hold nothing to ask of a running Guardian")
		}}}, nil
	}
	first := map[string]int{}
	for i, test := range slices.Backward(tests) {
		first[test.Set] = i
	}
	slices.SortStableFunc(tests, func(a, b Test) int { return first[a.Set] - first[b.Set] })
	return tests, nil
}

func readFile(path string) ([]Test, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var top map[string]jsontext.Value
	if err := json.Unmarshal(data, &top); err != nil && !jsontext.Value(data).IsValid() {
		return nil, err
	}
	switch {
	case top["suite"] != nil && top["cases"] != nil:
		return readWireCases(data)
	case top["payload"] != nil && top["expected"] != nil:
		folder := filepath.Dir(path)
		if filepath.Base(folder) == "vectors" {
			folder = filepath.Dir(folder)
		}
		test, err := readScenario(filepath.Base(folder), data)
		return []Test{test}, err
	}
	return nil, nil
}
