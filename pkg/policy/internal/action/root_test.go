package action

import (
	"slices"
	"strings"
	"testing"
)

func TestHomesAndSystemFoldersAreNoRoots(t *testing.T) {
	for folder := range strings.SplitSeq(`/|/home|/home/ada/|/Users/ada|/home/ada/shop/..|/root|~|~/..|~/../bob|~bob|`+
		`C:\|c:\users\Ada|C:\Windows|C:\Program Files (x86)|/mnt/c|/mnt/c/Users/ada|/c/Users/ada|/var/home/ada|`+
		`/etc|/private/etc|/usr|/usr/local|/usr/bin|/var|/var/lib|/Library|shop|.|`, "|") {
		if roots := Roots([]string{folder}); roots != nil {
			t.Errorf("%q gives the roots %q", folder, roots)
		}
	}
	got := Roots([]string{"/app/", "/app", "/usr/src/app", "/var/lib/jenkins/job", `d:\shop`, "~/shop", "/root/a"})
	want := []string{"/app", "/usr/src/app", "/var/lib/jenkins/job", "D:/shop", "~/shop", "/root/a"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
