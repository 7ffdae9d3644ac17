package api

import "sitebox/internal/wire"

// The calls about the module catalogue, answered by the scheduler.
const (
	ReadCatalogue wire.Method[wire.None, Catalogue] = "catalogue.read"
	// EditCatalogue is for administrators.
	EditCatalogue wire.Method[CatalogueEdit, wire.None] = "catalogue.edit"
)

// MaxCatalogue bounds the bytes of all the catalogue's files together.
const MaxCatalogue = 32 << 20

// Catalogue is the cluster's modulefiles, by clean relative paths such as "cuda/12.4".
type Catalogue struct {
	Revision uint64
	Files    map[string][]byte
}

// CatalogueEdit removes some files and then puts others, all at once.
type CatalogueEdit struct {
	Put    map[string][]byte
	Remove []string
}
