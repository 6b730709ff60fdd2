package policytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/input"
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

// InFolder returns the paths and the sources for [RunPaths] where the user's policy folder is in
// force. Its tests are run on all of that policy. With no paths, they are run unless the current
// folder has tests. The sources are nil if other tests are meant.
func InFolder(folder string, paths []string) (tested, sources []string) {
	hasTests := func(path string) bool {
		tests, _, _ := locate(path) // Find reports what cannot be read
		return len(tests) > 0
	}
	isOutside := func(path string) bool {
		absolute, _ := filepath.Abs(path)
		rest, err := filepath.Rel(folder, absolute)
		return err != nil || !filepath.IsLocal(rest) || policy.IsBuiltin(path)
	}
	if len(paths) == 0 && hasTests(folder) && (!isOutside(".") || !hasTests(".")) {
		paths = []string{folder}
	}
	if len(paths) == 0 || slices.ContainsFunc(paths, isOutside) {
		return paths, nil
	}
	return paths, policy.DefaultSources(folder)
}

// RunPaths finds the tests at each path, as [Find] does, and runs them. With no paths it
// looks at the sources, or else in the current folder. To find no test is an error.
func RunPaths(ctx context.Context, paths, sources []string) (*Report, error) {
	if len(paths) == 0 {
		paths = sources
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var suites []*Suite
	for _, path := range paths {
		found, err := Find(path, sources)
		if err != nil {
			return nil, input.Invalid(err)
		}
		suites = append(suites, found...)
	}
	report, err := Run(ctx, suites)
	if err == nil {
		report.tryRows(ctx, suites, paths, sources)
	}
	if err == nil && len(report.Results) == 0 {
		err = fmt.Errorf("there are no tests in %s; write them in a file named NAME_test.yaml",
			strings.Join(paths, ", "))
	}
	return report, err
}

// tryRows adds the examples of the rows under `programs:`, which need no test file.
func (r *Report) tryRows(ctx context.Context, suites []*Suite, paths, sources []string) {
	tested := [][]string{sources}
	for _, suite := range suites {
		tested = append(tested, suite.Sources)
	}
	if len(suites) == 0 && sources == nil {
		tested = append(tested, paths)
	}
	tried := map[[2]string]bool{}
	for _, sources := range slices.CompactFunc(tested, slices.Equal) {
		set, err := policy.Load(sources...)
		if err != nil {
			continue // it is no policy, or else Run has reported it
		}
		for _, row := range set.TryRows(ctx) {
			result := Result{Suite: row.File, Name: row.Name}
			for _, err := range row.Errors {
				result.Failures = append(result.Failures, err.Error())
			}
			if key := [2]string{row.File, row.Name}; !tried[key] {
				tried[key], r.Results = true, append(r.Results, result)
			}
		}
	}
}
