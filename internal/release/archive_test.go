package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

// The tar.gz is tried whole by .ci/run, which unpacks one and runs its program.
func TestAZipKeepsContentAndModesButNoClock(t *testing.T) {
	files := []file{{"g/guardian.exe", 0o755, bytes.Repeat([]byte("MZ"), 1000)}, {"g/LICENSE", 0o644, []byte("terms")}}
	var packed bytes.Buffer
	if err := writeZip(&packed, files...); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	if err != nil || len(archive.File) != len(files) {
		t.Fatalf("want an archive of %d files, got %v, %v", len(files), archive, err)
	}
	for i, want := range files {
		content, err := fs.ReadFile(archive, want.name)
		got := archive.File[i]
		sameHeader := got.Mode() == want.mode && got.Modified.Equal(modified)
		if err != nil || !bytes.Equal(content, want.content) || !sameHeader {
			t.Errorf("%s has %d bytes, the mode %s and the time %s: %v",
				want.name, len(content), got.Mode(), got.Modified, err)
		}
	}
}
