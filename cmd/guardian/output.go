package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/internal/text/junit"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// A checkOutput is how a verb that gates a build is to report.
type checkOutput struct {
	asJSON *bool
	junit  *string
}

func checkFlags(cmd *cobra.Command) checkOutput {
	file := cmd.Flags().String("junit", "", "write JUnit XML to this `file`, or with - print only that")
	return checkOutput{jsonFlag(cmd), file}
}

// print gives one report in the forms that were asked for.
func (o checkOutput) print(report any, cases []junit.Case, asText func()) error {
	switch *o.junit {
	case "":
	case "-":
		return junit.Write(os.Stdout, cases)
	default:
		var xml bytes.Buffer
		err := cmp.Or(junit.Write(&xml, cases), input.Invalid(os.WriteFile(*o.junit, xml.Bytes(), 0o666)))
		if err != nil {
			return err
		}
	}
	return printAs(*o.asJSON, report, asText)
}

// printAs prints a result as JSON, or has asText print it.
func printAs(asJSON bool, result any, asText func()) error {
	if asJSON {
		return printJSON(result)
	}
	asText()
	return nil
}

// printJSON prints v on one line, or indented on a terminal.
func printJSON(v any) error {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.Multiline(isTerminal(os.Stdout)))
	if err != nil {
		return err
	}
	_, err = fmt.Println(inert.JSON(string(data)))
	return err
}

// say prints one line of a result. Its text may be an agent's.
func say(format string, args ...any) { fmt.Println(inert.Line(fmt.Sprintf(format, args...))) }

// note prints one line that is no part of the result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, inert.Line(fmt.Sprintf(format, args...)))
}

// sayAny prints each text that is not empty as a line, after a prefix.
func sayAny(prefix string, texts ...string) {
	for _, text := range texts {
		if text != "" {
			say("%s%s", prefix, text)
		}
	}
}

// printTable prints a row for each item, in columns under the words of the heading.
func printTable[T any](items []T, heading string, row func(T) []any) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, inert.Line(fmt.Sprint(cell)))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}

// codeList returns reason codes as " [a, b]", or "" if there are none.
func codeList(codes []string) string {
	if len(codes) == 0 {
		return ""
	}
	return " [" + strings.Join(codes, ", ") + "]"
}

var progressPace = rate.Sometimes{Interval: 200 * time.Millisecond}

// showProgress shows a running count of records on a terminal, until clearProgress.
func showProgress(n int64) {
	if n%1024 == 0 && isTerminal(os.Stderr) {
		progressPace.Do(func() { fmt.Fprintf(os.Stderr, "\r%s ", count(n, "record")) })
	}
}

func clearProgress() {
	if isTerminal(os.Stderr) {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
