package local

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestLogIsBounded(t *testing.T) {
	folder := Folder(t.TempDir())
	log, err := folder.OpenLog()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	line := bytes.Repeat([]byte("x"), maxLogBytes/8)
	for range 25 {
		if _, err := log.Write(line); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]int{folder.Log(): len(line), folder.Log() + ".1": maxLogBytes} {
		if data, _ := os.ReadFile(path); len(data) != want {
			t.Errorf("%s has %d bytes, want %d", path, len(data), want)
		}
	}
}

func TestOnlyTheLaterProgramReplaces(t *testing.T) {
	var programs []Program // Each is later than those before it.
	for _, p := range []struct {
		version string
		age     time.Duration
	}{{"(devel)", 0}, {"v2.0.0", 2 * time.Hour}, {"v2.0.0", time.Hour}, {"v2.10.0", 3 * time.Hour}} {
		path, built := filepath.Join(t.TempDir(), "guardian"), time.Now().Add(-p.age)
		if os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(path, built, built) != nil {
			t.Fatal("cannot make", path)
		}
		programs = append(programs, programAt(path, p.version))
	}
	for i, p := range programs {
		for j, old := range programs {
			if p.replaces(old) != (i > j) {
				t.Errorf("%+v replaces %+v: %v", p, old, i <= j)
			}
		}
	}
	latest := programs[len(programs)-1]
	if os.Remove(latest.Path) != nil || !programs[0].replaces(latest) {
		t.Error("a program that was removed does not give way")
	}
}

func TestIsSecret(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"GUARDIAN_DATABASE_URL", "postgres://ada:x@db/guardian", true},
		{"GUARDIAN_DATABASE_URL", "postgres://ada:a/b@db/guardian", true},
		{"GUARDIAN_DATABASE_URL", "postgres://db/guardian?password=x", true},
		{"GUARDIAN_DATABASE_URL", "host=db sslpassword = x", true},
		{"GUARDIAN_DATABASE_URL", "postgres://ada@db:5432/guardian?sslmode=verify-full", false},
		{"GUARDIAN_WEBHOOK_URL", "https://chat.example/hook?key=1", true},
		{"GUARDIAN_WEBHOOK_URL", "https://approvals-for-agents.example/hook", false},
		{"HTTPS_PROXY", "ada:x@proxy:3128", true},
		{"PGPASSWORD", "x", true},
		{"OTEL_EXPORTER_OTLP_HEADERS", "a=b", true},
		{"ACS_SIGNING_KEY", "x", true},
		{"ACS_SIGNING_KEY_ID", "k", false},
		{"HOME", "/home/ada@corp", false},
		{"USERPROFILE", `C:\Users\ada@corp`, false},
	} {
		if isSecret(c.name, c.value) != c.want {
			t.Errorf("%s=%s: want %v", c.name, c.value, c.want)
		}
	}
}
