//go:build unix

package main

import (
	"bufio"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/store"
)

func TestDemoConsole(t *testing.T) {
	t.Parallel()
	m := &machine{t: t, home: t.TempDir()}
	m.env = []string{"HOME=" + m.home, "TMPDIR=" + m.home}
	cmd := m.command("demo", "--console")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	kill := func() { _ = cmd.Process.Kill() }
	defer kill()
	defer time.AfterFunc(time.Minute, kill).Stop()
	lines := bufio.NewScanner(stdout)
	await := func(start string) string {
		for lines.Scan() {
			if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, start) {
				return line
			}
		}
		t.Fatalf("no line starts with %q", start)
		return ""
	}

	client := &admin.Client{URL: await("http://"), Token: await("gdn_"), Transport: http.DefaultTransport}
	var pending admin.List[store.Approval]
	if err := client.Do(t.Context(), "approvals?state=pending", nil, &pending); err != nil || len(pending.Items) < 3 {
		t.Fatalf("want several pending approvals, got %d: %v", len(pending.Items), err)
	}
	if err := client.Do(t.Context(), "approvals/"+pending.Items[0].ID+"/approve", struct{}{}, new(store.Approval)); err != nil {
		t.Fatal(err)
	}
	await("allow [approved]")

	_ = cmd.Process.Signal(os.Interrupt) // Wait tells if that failed
	err = cmd.Wait()
	if left, _ := os.ReadDir(m.home); err != nil || len(left) > 0 {
		t.Errorf("the demo ended with %v, and left %v", err, left)
	}
}
