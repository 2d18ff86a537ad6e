# A small Rack application, which evaluates its template for each request. As a script, it runs
# WEBrick on a free loopback port, and writes that to ./port.
require 'erb'
require 'json'
require 'zlib'

module Storefront
  Product = Struct.new(:name, :price) do
    def format_price = format('$%.2f', price / 100.0)
    def slug = name.downcase.gsub(/[^a-z0-9]+/, '-')
  end

  TEMPLATE = ERB.new(<<~HTML)
    <% products.each do |product| %>
      <a href="/<%= product.slug %>"><%= ERB::Util.h(product.name) %></a> <%= product.format_price %>
    <% end %>
  HTML
  RECORDS = JSON.generate(Array.new(200) { |index| ["Product <#{index}>", index * 7919 % 10_007] })

  def self.load_products = JSON.parse(RECORDS).map { |record| Product.new(*record) }

  def self.render_page(products) = TEMPLATE.result(binding)

  def self.call(_environment)
    [200, {}, [Zlib.gzip(render_page(load_products.sort_by(&:price)))]]
  end
end

if $PROGRAM_NAME == __FILE__
  require 'webrick'
  disable_nagle = ->(socket) { socket.setsockopt(:TCP, :NODELAY, true) }
  server = WEBrick::HTTPServer.new(BindAddress: '127.0.0.1', Port: 0, AccessLog: [],
                                   Logger: WEBrick::Log.new(File::NULL), AcceptCallback: disable_nagle)
  server.mount_proc('/') { |request, response| response.body = Storefront.call(request)[2][0] }
  File.write('port', "#{server.config[:Port]}\n")
  server.start
end
