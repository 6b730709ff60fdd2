package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/junit"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// A checkOutput is how a verb that gates a build is to report.
type checkOutput struct {
	asJSON *bool
	junit  *string
}

func checkFlags(cmd *cobra.Command) checkOutput {
	return checkOutput{jsonFlag(cmd), cmd.Flags().String("junit", "", "write JUnit XML to this `file`, or with - print only that")}
}

// print gives one report in the forms that were asked for.
func (o checkOutput) print(report any, cases []junit.Case, asText func()) error {
	switch *o.junit {
	case "":
	case "-":
		return junit.Write(os.Stdout, cases)
	default:
		var xml bytes.Buffer
		if err := cmp.Or(junit.Write(&xml, cases), badInput(os.WriteFile(*o.junit, xml.Bytes(), 0o666))); err != nil {
			return err
		}
	}
	if *o.asJSON {
		return printJSON(report)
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

// printTable prints rows under a heading, in columns.
func printTable(heading string, rows [][]string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, row := range rows {
		for i := range row {
			row[i] = inert.Line(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

// progress returns a function that shows a running count of records on a
// terminal, and one that clears it.
func progress() (show func(int64), done func()) {
	if !isTerminal(os.Stderr) {
		return func(int64) {}, func() {}
	}
	last := time.Now()
	show = func(n int64) {
		if n%1024 == 0 && time.Since(last) > 200*time.Millisecond {
			last = time.Now()
			fmt.Fprintf(os.Stderr, "\r%s ", count(n, "record"))
		}
	}
	return show, func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
}

func newLogger(config *settings.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: config.LogLevel}
	if config.LogFormat == "text" || config.LogFormat == "auto" && isTerminal(os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}
