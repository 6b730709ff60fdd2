package policytest

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/policy"
)

// Find reads the tests at a path: a pack, a folder, a test file, or a policy
// file with NAME_test.yaml beside it.
//
// A file that names no policy tests the sources, if there are any. Else it tests
// the pack or the folder, or the policy whose name it shares.
func Find(path string, sources []string) (suites []*Suite, err error) {
	var errs []error
	add := func(file *yamlfile.File, fallback string) {
		tested := sources
		if tested == nil {
			tested = []string{fallback}
		}
		suite, err := parse(file, tested)
		suites, errs = append(suites, suite), append(errs, err)
	}
	if policy.IsBuiltin(path) {
		tests, err := policy.PackTests(path)
		for _, pack := range slices.Sorted(maps.Keys(tests)) {
			add(yamlfile.Parse(pack, tests[pack]), pack)
		}
		return suites, errors.Join(append(errs, err)...)
	}

	names, tested, err := locate(path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		file, err := yamlfile.Read(name)
		if err != nil {
			return nil, err
		}
		add(file, tested)
	}
	return suites, errors.Join(errs...)
}

func locate(path string) (tests []string, tested string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	if info.IsDir() {
		tests, err = yamlfile.Under(path)
		return slices.DeleteFunc(tests, func(name string) bool { return !yamlfile.IsTest(name) }), path, err
	}
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	if !yamlfile.IsTest(path) {
		return existing(stem + "_test"), path, nil
	}
	return []string{path}, append(existing(stem[:len(stem)-len("_test")]), filepath.Dir(path))[0], nil
}

func existing(stem string) []string {
	return slices.DeleteFunc([]string{stem + ".yaml", stem + ".yml"}, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
