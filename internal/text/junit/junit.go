// Package junit writes test results in the XML that CI systems read.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
)

// A Case is one test. At most one of Failure and Skipped is set.
type Case struct {
	Suite   string
	Name    string
	Failure string
	Skipped string
}

type tally struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type suite struct {
	Name string `xml:"name,attr"`
	tally
	Cases []testcase `xml:"testcase"`
}

type testcase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *message `xml:"failure"`
	Skipped *message `xml:"skipped"`
}

type message struct {
	Summary string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Write writes cases as one report. The cases of a suite must be next to each other.
func Write(w io.Writer, cases []Case) error {
	var report struct {
		XMLName xml.Name `xml:"testsuites"`
		tally
		Suites []*suite `xml:"testsuite"`
	}
	var current *suite
	for _, c := range cases {
		if current == nil || current.Name != c.Suite {
			current = &suite{Name: c.Suite}
			report.Suites = append(report.Suites, current)
		}
		current.Cases = append(current.Cases, testcase{c.Suite, c.Name, optional(c.Failure), optional(c.Skipped)})
		current.add(c)
		report.add(c)
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func (t *tally) add(c Case) {
	t.Tests++
	if c.Failure != "" {
		t.Failures++
	}
	if c.Skipped != "" {
		t.Skipped++
	}
}

func optional(text string) *message {
	if text == "" {
		return nil
	}
	return &message{Summary: fmt.Sprintf("%.200s", text), Text: text}
}
