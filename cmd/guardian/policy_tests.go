package main

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/policytest"
	"github.com/guardian/guardian/internal/text/junit"
)

func policyTestCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "test [PATH]...", Short: "Run the *_test.yaml files of a policy through the real pipeline"}
	output := checkFlags(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail if a rule fires in no test")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		var tested []string
		if cmd.Flags().Changed("policy") || len(paths) == 0 && config.IsSet("policy") {
			tested = config.Policy
		}
		if len(paths) == 0 {
			if paths = tested; paths == nil {
				paths = []string{"."}
			}
		}
		var suites []*policytest.Suite
		for _, path := range paths {
			found, err := policytest.Find(path, tested)
			if err != nil {
				return badInput(err)
			}
			suites = append(suites, found...)
		}
		report, err := policytest.Run(cmd.Context(), suites)
		if err != nil {
			return err
		}
		if len(report.Results) == 0 {
			return errors.New("there are no tests in " + strings.Join(paths, ", ") + "; write them in a file named NAME_test.yaml")
		}

		var cases []junit.Case
		ok := !*strict || !slices.Contains(slices.Collect(maps.Values(report.Coverage)), 0)
		for _, result := range report.Results {
			cases = append(cases, junit.Case{Suite: result.Suite, Name: result.Name, Failure: strings.Join(result.Failures, "\n")})
			ok = ok && result.Failures == nil
		}
		return verdict(ok, output.print(report, cases, func() { printTestReport(report) }))
	}
	return cmd
}

func printTestReport(report *policytest.Report) {
	failed, covered := 0, 0
	for _, result := range report.Results {
		if result.Failures != nil {
			failed++
			say("FAIL %s", result.Name)
		}
		for _, failure := range result.Failures {
			say("  %s", failure)
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(report.Coverage)) {
		if n := report.Coverage[rule]; n > 0 {
			covered++
			say("%5d  %s", n, rule)
		} else {
			say("never  %s", rule)
		}
	}
	say("%d passed, %d failed; %d of %s fired", len(report.Results)-failed, failed, covered, count(len(report.Coverage), "rule"))
}
