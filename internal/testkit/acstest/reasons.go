package acstest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

var rulings = sync.OnceValues(func() (string, error) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "rulings.md"))
	return string(page), err
})

// checkReason holds a refusal to the table in the manual, which is what programs
// are written against.
func checkReason(response any) error {
	refusal := member(response, "error")
	reason := member(member(refusal, "data"), "reason")
	if reason == nil {
		return nil
	}
	page, err := rulings()
	if err != nil {
		return err
	}
	code := member(refusal, "code")
	_, row, _ := strings.Cut(page, fmt.Sprintf("\n| %v |", code))
	row, _, _ = strings.Cut(row, "\n")
	if !strings.Contains(row, fmt.Sprintf("`%v`", reason)) {
		return fmt.Errorf("docs/rulings.md does not list the reason %v under %v", reason, code)
	}
	return nil
}

func member(object any, name string) any {
	members, _ := object.(map[string]any)
	return members[name]
}
