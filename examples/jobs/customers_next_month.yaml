# Put new customers into those segments. Their spending is in cents by mistake, which is noticed.
model: out/customers
input: data/customers/february.csv
output: out/customers_next_month
