stores:
  shop:
    kind: sqlite
    location: shop.sqlite
    owner: data@example.com
targets:
  # Destroying the key ends the name and address in every copy of the database.
  # The rest of the row is plain, so the row goes too.
  customer: {store: shop, table: customer, match: {id: subject}, action: delete}
