#include "shredder/stores/sql/postgres_schema.h"

#include "absl/strings/match.h"
#include "base/status.h"

namespace keyshred::shredder::sql {
namespace {

// Objects that come with PostgreSQL have oids below 16384.
constexpr SchemaQueries kPostgresSchema = {.tables = R"(
      SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)::int,
             CASE c.relkind WHEN 'v' THEN 1 WHEN 'f' THEN 5
                  WHEN 'm' THEN 3 - c.relispopulated::int ELSE 0 END,
             (c.relkind IN ('r', 'p') AND c.relhasrules OR EXISTS (
                SELECT FROM pg_trigger g WHERE g.tgrelid = c.oid
                AND NOT g.tgisinternal AND g.tgtype & 8 <> 0))::int,
             pn.nspname, p.relname
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND i.inhseqno = 1
      LEFT JOIN pg_class p ON p.oid = i.inhparent
      LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
      WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
        AND c.relpersistence <> 't'
        AND n.nspname NOT IN ('information_schema', 'keyshred_vault')
      ORDER BY 1, 2)",
                                           .columns = R"(
      SELECT n.nspname, c.relname, a.attname,
             format_type(b.oid, greatest(a.atttypmod, t.typtypmod)),
             CASE WHEN b.typname IN ('int2', 'int4', 'int8') THEN 0
                  WHEN b.typname = 'numeric' THEN 1
                  WHEN b.typcategory = 'S' AND b.typtype <> 'd' THEN 2
                  WHEN b.typname = 'uuid' THEN 3
                  WHEN b.typname = 'bytea' THEN 4
                  WHEN b.typcategory IN ('A', 'C', 'G', 'R') OR b.typname IN
                    ('json', 'jsonb', 'xml', 'hstore', 'tsvector', 'float4',
                     'float8') THEN 7
                  ELSE 6 END,
             (NOT a.attnotnull AND NOT t.typnotnull)::int,
             CASE WHEN b.typname IN ('varchar', 'bpchar')
                  THEN greatest(a.atttypmod - 4, t.typtypmod - 4, 0) END,
             NULL
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_attribute a ON a.attrelid = c.oid
      JOIN pg_type t ON t.oid = a.atttypid
      JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
      WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'm', 'f')
        AND a.attnum > 0 AND NOT a.attisdropped
      ORDER BY c.oid, a.attnum)",
                                           .indexes = R"(
      SELECT n.nspname, c.relname, i.indexrelid,
             (i.indisunique AND i.indpred IS NULL)::int + i.indisprimary::int,
             a.attname
      FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
      JOIN pg_namespace n ON n.oid = c.relnamespace
      CROSS JOIN unnest(i.indkey) WITH ORDINALITY k(attnum, place)
      LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
      WHERE i.indrelid >= 16384 AND c.relkind <> 't' AND i.indisvalid
        AND k.place <= i.indnkeyatts
      ORDER BY i.indexrelid, k.place)",
                                           .keys = R"(
      SELECT n.nspname, c.relname, f.oid, a.attname,
             pn.nspname, p.relname, pa.attname
      FROM pg_constraint f JOIN pg_class c ON c.oid = f.conrelid
      JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_class p ON p.oid = f.confrelid
      JOIN pg_namespace pn ON pn.oid = p.relnamespace
      CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k(here, there, place)
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.here
      JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.there
      WHERE f.contype = 'f' AND f.conparentid = 0
      ORDER BY 1, 2, f.conname, k.place)",
                                           .sources = R"(
      SELECT DISTINCT n.nspname, c.relname, sn.nspname, s.relname
      FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
      JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
      JOIN pg_class s ON s.oid = d.refobjid AND s.oid <> c.oid
      JOIN pg_namespace sn ON sn.oid = s.relnamespace
      WHERE r.ev_class >= 16384 AND d.refclassid = 'pg_class'::regclass
      ORDER BY 1, 2, 3, 4)"};

}  // namespace

absl::StatusOr<Schema> ReadPostgresSchema(Connection& db) {
  KS_ASSIGN_OR_RETURN(Schema schema, LoadSchema(db, kPostgresSchema));
  for (Table& table : schema.tables) {
    // Each partition counts its own ctids.
    table.locator = {HiddenColumn("tableoid", Column::kText),
                     HiddenColumn("ctid", Column::kText)};
    for (Column& column : table.columns) {
      // Without its padding.
      if (absl::StartsWith(column.declared, "character(")) {
        column.read += "::text";
      }
    }
  }
  return schema;
}

}  // namespace keyshred::shredder::sql
